//go:build interop

package release

import (
	"debug/buildinfo"
	"debug/elf"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	checkout = "../../../.."
	module   = "github.com/sinter/sinter"
	version  = "v0.0.1-test"
	platform = runtime.GOOS + "/" + runtime.GOARCH
)

// run runs a command in a folder, and returns what it printed.
func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", command, out)
	return string(out)
}

// quickstart runs the script in an empty folder, with an empty environment.
func quickstart(t *testing.T, binary, script string) {
	t.Helper()
	script, err := filepath.Abs(script)
	require.NoError(t, err)
	out := run(t, t.TempDir(), "env", "-i", binary, "sql", "--format", "tsv", script)
	require.Regexp(t, `(?s)5\. The result.*9\t116\.75\n.*east\t1\t0\t\d+\nwest\t1\t0\t\d+\n`, out)
}

func TestArchive(t *testing.T) {
	dist := t.TempDir()
	run(t, checkout, "make", "dist", "DIST="+dist, "VERSION="+version, "PLATFORMS="+platform)
	name := strings.Join([]string{"sinter", version, runtime.GOOS, runtime.GOARCH}, "-")
	require.Equal(t, name+".tar.gz: OK\n", run(t, dist, "env", "LC_ALL=C", "sha256sum", "--check", "SHA256SUMS"))
	run(t, dist, "tar", "-xzf", name+".tar.gz")
	home := filepath.Join(dist, name)
	binary := filepath.Join(home, "sinter")

	require.Equal(t, "sinter "+version+" "+runtime.Version()+" "+platform+"\n", run(t, dist, binary, "version"))
	quickstart(t, binary, filepath.Join(home, "examples/quickstart.sql"))

	t.Run("it is static", func(t *testing.T) {
		require.Empty(t, libraries(t, binary))
	})
	t.Run("every library has its licence", func(t *testing.T) {
		info, err := buildinfo.ReadFile(binary)
		require.NoError(t, err)
		notices := run(t, home, "grep", "^==== ", "THIRD-PARTY")
		var missing []string
		for _, dep := range info.Deps {
			if !strings.Contains(notices, " "+dep.Path+"@") {
				missing = append(missing, dep.Path)
			}
		}
		require.Empty(t, missing)
	})
	t.Run("bash completes a flag's value", func(t *testing.T) {
		// The script needs this function of the bash-completion package, which need not be installed.
		const script = `_get_comp_words_by_ref() { words=(./sinter sql --format ts); cword=3; cur=ts; prev=--format; }
			source completions/sinter.bash; __start_sinter 2>/dev/null; echo "${COMPREPLY[@]}"`
		require.Equal(t, "tsv\n", run(t, home, "bash", "-c", script))
	})
	t.Run("systemd accepts the unit", func(t *testing.T) {
		run(t, home, "sed", "-i", "s#/usr/local/bin/#"+home+"/#", "packaging/sinter.service")
		require.NotContains(t, run(t, home, "systemd-analyze", "verify", "packaging/sinter.service"), "sinter.service")
	})
}

func libraries(t *testing.T, binary string) []string {
	file, err := elf.Open(binary)
	require.NoError(t, err)
	defer file.Close()
	names, err := file.ImportedLibraries()
	require.NoError(t, err)
	return names
}

// The module comes from a git repository that stands in for the public one, and its
// dependencies from this machine's module cache.
func TestGoInstall(t *testing.T) {
	repository := t.TempDir()
	gopath := t.TempDir()
	run(t, checkout, "bash", "-c", `git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT - | tar -xC "$0"`, repository)
	run(t, repository, "bash", "-c", `git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm release && git tag "$0"`, version)
	downloads := filepath.Join(strings.TrimSpace(run(t, checkout, "go", "env", "GOMODCACHE")), "cache", "download")

	run(t, gopath, "env", "GOPATH="+gopath, "GOBIN="+gopath, "GOMODCACHE="+filepath.Join(gopath, "modules"),
		"GOPROXY=file://"+downloads, "GONOPROXY="+module, "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw", "go", "install", "-tags", "gms_pure_go", module+"/cmd/sinter@latest")

	binary := filepath.Join(gopath, "sinter")
	require.Contains(t, run(t, gopath, binary, "version"), "sinter "+version+" ")
	quickstart(t, binary, checkout+"/examples/quickstart.sql")
}

// The build of `make race` has no tag either, so with its flags this one is mostly in the build cache.
func TestBuildWithICU(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "sinter")
	run(t, checkout, "env", "CGO_ENABLED=1", "GOFLAGS=-trimpath -buildvcs=false", "go", "build",
		"-race", "-gcflags=all=-l -dwarf=false", "-ldflags", "-s -w", "-o", binary, "./cmd/sinter")
	info, err := buildinfo.ReadFile(binary)
	require.NoError(t, err)
	require.Contains(t, info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"})
	quickstart(t, binary, checkout+"/examples/quickstart.sql")
	// Go's own expressions cannot look behind.
	require.Equal(t, "found\nb\n", run(t, t.TempDir(), binary, "sql", "--format", "tsv", "-e", "SELECT REGEXP_SUBSTR('cdab', '(?<=a).') AS found"))
}
