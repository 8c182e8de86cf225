# What `opscope tune` needs for its tests and its table. The program itself builds without oneDNN.

.PHONY: onednn bench-tune

end-to-end: onednn

onednn:
	@scripts/install-packages onednn

bench-tune: all onednn system-python
	python3 -m bench.tune --threads 1
