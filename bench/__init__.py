"""Times opscope on large profiles, beside XProf. Run it as `python -m bench`."""
