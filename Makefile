# One set of build flags everywhere, so that every target shares the build cache.
# The tag keeps go-mysql-server off ICU, and so off cgo.
export CGO_ENABLED := 0
TAGS := gms_pure_go
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sinter-peers

.PHONY: build test soak demo lint interop bench peers linters clean

build:
	go build -tags $(TAGS) -o bin/sinter ./cmd/sinter

test:
	go test -tags $(TAGS) -timeout 30m ./...

HISTORIES := 20000
SEED := 1000
soak:
	GOGC=800 RAPID_CHECKS=$(HISTORIES) RAPID_SEED=$(SEED) go test -tags $(TAGS) -count=1 -timeout 0 -v -run TestModel ./internal/safety

demo: build
	@warehouse=$$(mktemp -d) && trap 'rm -rf "$$warehouse"' EXIT && \
		bin/sinter sql --warehouse "$$warehouse" examples/quickstart.sql

lint: linters
	go vet -tags $(TAGS),interop ./...
	$(TOOLS)/golangci/bin/golangci-lint run
	$(TOOLS)/pylinters/bin/ruff check
	$(TOOLS)/pylinters/bin/ruff format --check
	$(TOOLS)/pylinters/bin/mypy

# One test: make interop ARGS='-run TestFlights/v3'
interop: build peers
	go test -tags $(TAGS),interop -count=1 -timeout 30m ./internal/interop $(ARGS)

# One workload: make bench ARGS='-run small-files'
bench: build peers
	go run -tags $(TAGS) ./internal/benchmark $(ARGS)

peers linters:
	@scripts/install.sh $@

clean:
	rm -rf bin
