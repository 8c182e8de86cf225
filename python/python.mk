# What the Python package's tests need beyond pip. Both programs come from conda-forge.

OLDEST = build/python-oldest

.PHONY: python-tools python-oldest bench-python

end-to-end: python-tools

# Without micromamba or a minio on PATH, the tests of s3:// addresses are skipped, and say so.
python-tools:
	@scripts/install-packages browser
	@test -x build/minio/bin/minio || command -v minio >/dev/null || \
	  ! command -v micromamba >/dev/null || \
	  micromamba create -q -y -p $(CURDIR)/build/minio -c conda-forge minio-server

$(OLDEST)/installed: tests/python/oldest.txt
	@test -x $(OLDEST)/bin/python || \
	  micromamba create -q -y -p $(CURDIR)/$(OLDEST) -c conda-forge python=3.8 pip
	@$(OLDEST)/bin/python -m pip install -q -r $<
	@touch $@

# Python 3.8, with TensorFlow, Keras and TensorBoard 2.10.
python-oldest: checked-program python-tools $(OLDEST)/installed $(VENV)/tests.installed
	$(OLDEST)/bin/python -m pytest -q $(addprefix tests/python/,test_api.py test_frames.py \
	  test_child.py test_timeline_module.py \
	  "test_record_api.py::test_the_keras_callback_records_fit[tensorflow-TensorFlow]")
	TENSORBOARD_PYTHON=$(CURDIR)/$(OLDEST)/bin/python $(PYTHON) -m pytest -q \
	  tests/python/test_tensorboard.py

bench-python: all $(VENV)/bench.installed $(VENV)/tests.installed
	@scripts/install-packages bench
	$(PYTHON) -m bench.python_api
