"""Plants a problem, applies the fix that opscope prints, and compares the saving with its claim."""
