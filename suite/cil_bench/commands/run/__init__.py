"""`cil-bench run` trains whatever a study has not finished. Start reading at `study.run_study`."""
