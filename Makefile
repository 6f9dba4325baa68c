# One set of build flags everywhere, so that every target shares the build cache.
# The tag keeps go-mysql-server off ICU, and so off cgo. Vet runs once, as a part of golangci-lint.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -vet=off
TAGS := gms_pure_go
# No test may ask the machine's cloud for credentials.
export AWS_EC2_METADATA_DISABLED := true
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sinter-peers

.PHONY: build dist test clouds judge verify race soak demo lint interop bench spark peers linters clean

build:
	go build -tags $(TAGS) -o bin/sinter ./cmd/sinter

DIST := dist
VERSION = $(shell git describe --tags --always --dirty)
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	scripts/dist.sh '$(DIST)' '$(VERSION)' $(PLATFORMS)

# The clients of GCS and Azure are 400 packages, which sinter_quick leaves out. The clouds target tests them.
# One test: make test PACKAGES=./procedures ARGS='-run TestRollback'
PACKAGES := ./...
test:
	go test -tags $(TAGS),sinter_quick -timeout 30m $(PACKAGES) $(ARGS)

clouds:
	go test -tags $(TAGS) ./storage/internal/stores/...

# Spark judges the main paths in a few minutes. The interop target has all its tests.
judge: build spark
	go test -tags $(TAGS),interop -count=1 -timeout 10m -run '^TestJudge$$' ./internal/test/interop

# Every check that there is. CI runs all but race and interop, with judge in their place.
verify: test clouds lint demo race interop

# The race detector needs cgo, and so a build of its own. That one also covers ICU.
# Without inlining and debugging data it compiles in under half the time.
RACE := CGO_ENABLED=1 go test -race -tags sinter_quick -gcflags='all=-l -dwarf=false' -count=1 -timeout 15m
race:
	$(RACE) -short -run 'TestCrowd|Transaction|TestLoadStreams' ./sqlengine
	$(RACE) ./procedures/service/internal/queue
	$(RACE) -run 'Job|Compactor|LostWork' ./procedures/service

HISTORIES := 20000
SEED := 1000
soak:
	GOGC=800 RAPID_CHECKS=$(HISTORIES) RAPID_SEED=$(SEED) go test -tags $(TAGS) -count=1 -timeout 0 -v -run TestModel ./internal/test/safety

demo: build
	@warehouse=$$(mktemp -d) && trap 'rm -rf "$$warehouse"' EXIT && \
		bin/sinter sql --warehouse "$$warehouse" examples/quickstart.sql

# The linter's cache holds absolute paths, so checkouts cannot share one.
lint: export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache$(CURDIR)
lint: linters
	$(TOOLS)/golangci/bin/golangci-lint run
	$(TOOLS)/pylinters/bin/ruff check
	$(TOOLS)/pylinters/bin/ruff format --check
	$(TOOLS)/pylinters/bin/mypy

# One test: make interop ARGS='-run TestFlights/v3'
interop: build peers
	go test -tags $(TAGS),interop -count=1 -timeout 45m ./internal/test/interop/... ./storage/internal/stores ./storage/internal/kernel/codec $(ARGS)
	go test -tags $(TAGS),interop -count=1 -timeout 10m -run Postgres ./procedures/service/... ./internal/accounts ./internal/state $(ARGS)

# One workload: make bench ARGS='-run small-files'
bench: build peers
	go run -tags $(TAGS) ./internal/test/benchmark $(ARGS)

spark peers linters:
	@scripts/install.sh $@

clean:
	rm -rf bin dist
