"""CP, Tucker and tensor-train decompositions, and the running of any decomposition."""
