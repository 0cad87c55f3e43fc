# Images, sent to a real vision model under `transformers serve`. The model is 0.5 GB.
.PHONY: test-images

test-images: install-dev .build/vision/bin/transformers
	$(BIN)/pytest -m slow tests/runs/test_real_images.py $(ARGS)

.build/vision/bin/transformers: | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python .build/vision
	$(UV) pip install --quiet --python .build/vision/bin/python $(TORCH_FROM) torch==2.13.0 \
		'transformers[serving]==5.27.1' pillow num2words requests
