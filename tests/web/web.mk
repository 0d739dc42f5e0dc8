# Lint for JavaScript, the only part of `make lint` that needs Node. Included by tests/tests.mk.

WEB_LINT := $(BUILD)/lint/web
WEB_MODULES := $(abspath $(WEB_LINT))/node_modules
WEB_PAGES := $(patsubst analyze/web/%/main.js,%,$(wildcard analyze/web/*/main.js))
PAGE_SCRIPTS := $(wildcard analyze/web/*.js analyze/web/*/*.js)
NODE_SCRIPTS := $(wildcard tests/perfetto/*.js)
TSC = $(WEB_MODULES)/.bin/tsc --allowJs --checkJs --strict --noEmit --skipLibCheck --target es2022

.PHONY: lint-web
lint-web: $(WEB_LINT)/eslint $(WEB_PAGES:%=$(WEB_LINT)/%.page) $(if $(NODE_SCRIPTS),$(WEB_LINT)/node)

$(WEB_LINT)/installed: tests/web/package.json tests/web/package-lock.json
	@mkdir -p $(@D)
	@cp $^ $(@D)
	@cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null
	@touch $@

# A page holds its scripts inline, where the patterns given to grep would end the element or hide
# its end.
$(WEB_LINT)/eslint: $(PAGE_SCRIPTS) $(NODE_SCRIPTS) tests/web/eslint.config.js $(WEB_LINT)/installed
	@! grep -Hni -e '</script' -e '<!--' $(PAGE_SCRIPTS)
	@NODE_PATH=$(WEB_MODULES) $(WEB_MODULES)/.bin/eslint --config tests/web/eslint.config.js \
		--max-warnings 0 $(filter %.js,$^)
	@touch $@

$(foreach page,$(WEB_PAGES),$(eval $(WEB_LINT)/$(page).page: $(wildcard analyze/web/$(page)/*.js)))
# Read as one module, two files cannot declare the same function, which tsc would let pass.
$(WEB_LINT)/%.page: analyze/web/common.js $(WEB_LINT)/installed
	@$(TSC) --lib es2023,dom,dom.iterable $(filter %.js,$^)
	@cat $(filter %.js,$^) | node --input-type=module --check
	@touch $@

# Node's types lack WebAssembly, which the library for workers has.
$(WEB_LINT)/node: $(NODE_SCRIPTS) $(WEB_LINT)/installed
	@$(TSC) --lib es2023,webworker --module node16 --typeRoots $(WEB_MODULES)/@types --types node \
		$(NODE_SCRIPTS)
	@touch $@
