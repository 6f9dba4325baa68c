version: "2"

run:
  build-tags: [gms_pure_go, interop]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - funlen
    - gocritic
    - godot
    - intrange
    - lll
    - misspell
    - nakedret
    - nilerr
    - nolintlint
    - predeclared
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    depguard:
      # Imports point down: cmd, sqlengine, procedures/service, procedures, storage, internal.
      # Tests may reach up through the kits in internal/test, which nothing else may import.
      rules:
        query-engine:
          files: ["!${base-path}/sqlengine/**"]
          deny:
            - {pkg: github.com/dolthub, desc: only sqlengine knows go-mysql-server}
        statements:
          files: ["${base-path}/sqlengine/internal/exec/**"]
          deny:
            - {pkg: github.com/sinter/sinter/sqlengine/internal/session, desc: session calls the statements}
        service:
          files: ["${base-path}/procedures/service/**"]
          deny:
            - {pkg: github.com/sinter/sinter/sqlengine, desc: the service lies below sqlengine}
        procedures:
          files: ["${base-path}/procedures/**", "!${base-path}/procedures/service/**"]
          deny:
            - {pkg: github.com/sinter/sinter/sqlengine, desc: procedures lies below sqlengine}
            - {pkg: github.com/sinter/sinter/procedures/service, desc: procedures lies below the service}
        planners:
          files: ["${base-path}/procedures/internal/plan/**", "!$test"]
          deny:
            - {pkg: context, desc: planners are pure and do no I/O}
            - {pkg: os, desc: planners are pure and do no I/O}
            - {pkg: math/rand, desc: the same files give the same plan}
        storage:
          files: ["${base-path}/storage/**"]
          deny:
            - {pkg: github.com/sinter/sinter/sqlengine, desc: storage lies below sqlengine}
            - {pkg: github.com/sinter/sinter/procedures, desc: storage lies below procedures}
        helpers:
          files: ["${base-path}/internal/**", "!${base-path}/internal/test/**"]
          deny:
            - {pkg: github.com/sinter/sinter/sqlengine, desc: internal holds only low helpers}
            - {pkg: github.com/sinter/sinter/procedures, desc: internal holds only low helpers}
            - {pkg: github.com/sinter/sinter/storage, desc: internal holds only low helpers}
        test-kits:
          files: ["!$test", "!${base-path}/internal/test/**"]
          deny:
            - {pkg: github.com/sinter/sinter/internal/test, desc: only tests use the test kits}
    funlen:
      lines: 80
      statements: -1
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test's table of cases, or a line of its SQL, reads better whole.
      - path: _test\.go
        linters: [funlen, lll]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sinter/sinter]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
