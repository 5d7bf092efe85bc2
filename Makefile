.PHONY: demo test bench bootstrap test-tools

demo: bootstrap
	@scripts/demo

test: test-tools
	cargo test --locked

bench: test-tools
	@tests/peer/node_modules/.bin/node benches/startup.mjs

bootstrap:
	@scripts/bootstrap

test-tools: bootstrap
	@scripts/test-tools
