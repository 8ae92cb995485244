"""The families that a model is judged on. Do not read or run them while tuning one."""
