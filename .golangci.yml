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
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    depguard:
      # Imports point down: cmd, sqlengine, procedures, storage.
      rules:
        engine:
          files: ["!**/sqlengine/**"]
          deny:
            - pkg: github.com/dolthub
              desc: only sqlengine knows go-mysql-server
        procedures:
          files: ["**/procedures/**"]
          deny:
            - pkg: github.com/sinter/sinter/sqlengine
              desc: procedures lies below sqlengine
        storage:
          files: ["**/storage/**"]
          deny:
            - pkg: github.com/sinter/sinter/sqlengine
              desc: storage lies below sqlengine
            - pkg: github.com/sinter/sinter/procedures
              desc: storage lies below procedures
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [comments, std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sinter/sinter]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
