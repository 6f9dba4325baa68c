package main

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write the real output into docs/tutorial.md")

// TestTutorial follows the tutorial as a reader does. Each sql block goes through a
// `sinter sql` of its own, and must print what the text block below it shows.
func TestTutorial(t *testing.T) {
	path, err := filepath.Abs("../../docs/tutorial.md")
	require.NoError(t, err)
	page := read(t, path)
	inEmptyFolder(t)

	blocks := codeBlocks(page)
	serving := false
	for i, block := range blocks {
		if block.language == "sh" && block.text == "sinter serve\n" {
			serve(t)
			serving = true
		}
		if block.language != "sql" {
			continue
		}
		require.True(t, i+1 < len(blocks) && blocks[i+1].language == "text", "no output is shown for:\n%s", block.text)
		shown := blocks[i+1]

		if serving {
			waitForAutomaticJob(t)
		}
		printed := terminalOutput(t, block.text, "sql")
		if *update {
			updated := codeBlock{language: "text", text: printed}
			page = strings.Replace(page, block.markdown()+shown.markdown(), block.markdown()+updated.markdown(), 1)
			continue
		}
		require.Equal(t, stableText(shown.text), stableText(printed), "if the new output is right, run this test with -update")
	}
	require.True(t, serving, "the tutorial starts no server")

	if *update {
		require.NoError(t, os.WriteFile(path, []byte(page), 0o666))
	}
}

// The README shows parts of what `make demo` prints, with a line of dots for each gap.
func TestReadmeShowsRealOutput(t *testing.T) {
	blocks := codeBlocks(read(t, "../../README.md"))
	shown := slices.IndexFunc(blocks, func(b codeBlock) bool { return b.language == "text" })
	require.NotEqual(t, -1, shown, "the README shows no output")
	script := read(t, "../../examples/quickstart.sql")
	inEmptyFolder(t)

	rest := stableText(terminalOutput(t, script, "sql"))
	for part := range strings.SplitSeq(blocks[shown].text, "...\n") {
		require.Contains(t, rest, stableText(part))
		_, rest, _ = strings.Cut(rest, stableText(part))
	}
}

func TestStableTextKeepsCounts(t *testing.T) {
	const grid = "+---+\n| files | bytes |\n+---+\n|     4 |  3419 |\n+---+\n"
	require.Equal(t, "files | bytes\n4 | SIZE\n", stableText(grid))

	const message = "Deleted 24 files (1.8 KiB) of snapshot 3223871941612290769, from 2024-05-01 09:30:00.5 +02:00\n"
	require.Equal(t, "Deleted 24 files (SIZE) of snapshot ID, from TIME\n", stableText(message))
}

// inEmptyFolder moves the test to a new folder, where commands use the default warehouse.
func inEmptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "SINTER_") {
			t.Setenv(name, "") // This restores the variable when the test ends.
			require.NoError(t, os.Unsetenv(name))
		}
	}
}

// terminalOutput runs a command that must succeed, and returns its results and
// messages in one text, as a terminal shows them.
func terminalOutput(t *testing.T, stdin string, args ...string) string {
	var terminal strings.Builder
	status := run(t.Context(), args, strings.NewReader(stdin), &terminal, &terminal)
	require.Zero(t, status, "%s\n%s", stdin, &terminal)
	return terminal.String()
}

// waitForAutomaticJob stands for the seconds in which a reader changes terminals.
func waitForAutomaticJob(t *testing.T) {
	const query = "SELECT id FROM sinter.jobs WHERE kind <> 'check' AND user IS NULL AND state NOT IN ('queued', 'running')"
	deadline := time.Now().Add(time.Minute)
	for terminalOutput(t, query, "sql", "--format", "json") == "" {
		require.True(t, time.Now().Before(deadline), "the service has finished no job")
		time.Sleep(50 * time.Millisecond)
	}
}

// A codeBlock is a fenced block of a Markdown page.
type codeBlock struct {
	language string
	text     string
}

func (b codeBlock) markdown() string { return "```" + b.language + "\n" + b.text + "```\n" }

func codeBlocks(page string) []codeBlock {
	var blocks []codeBlock
	for _, match := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, codeBlock{language: match[1], text: match[2]})
	}
	return blocks
}

var (
	sizePattern = regexp.MustCompile(`\b[\d.]+ (B|[KMG]iB)\b`)
	idPattern   = regexp.MustCompile(`\b\d{12,}\b`)
	timePattern = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:[\d.]+( [+-]\d\d:\d\d)?`)
)

// stableText hides what differs from run to run: sizes, snapshot ids and times.
// It also drops a grid's borders and padding, whose widths follow from those.
func stableText(output string) string {
	output = sizePattern.ReplaceAllString(output, "SIZE")
	output = idPattern.ReplaceAllString(output, "ID")
	output = timePattern.ReplaceAllString(output, "TIME")

	var text strings.Builder
	var header []string
	previous := ""
	for line := range strings.Lines(output) {
		isBorder := strings.HasPrefix(line, "+-")
		switch {
		case isBorder && strings.HasPrefix(previous, "+-"):
			header = nil // One grid has ended, and the next begins.
		case isBorder:
		case !strings.HasPrefix(line, "|"):
			header = nil
			text.WriteString(line)
		case header == nil:
			header = gridCells(line)
			text.WriteString(strings.Join(header, " | ") + "\n")
		default:
			text.WriteString(strings.Join(hideBytes(header, gridCells(line)), " | ") + "\n")
		}
		previous = line
	}
	return text.String()
}

func gridCells(line string) []string {
	cells := strings.Split(strings.Trim(line, "|\n"), "|")
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}

// hideBytes hides a row's values in the columns that count bytes.
func hideBytes(header, row []string) []string {
	for i, name := range header {
		if strings.HasSuffix(name, "bytes") && i < len(row) {
			row[i] = "SIZE"
		}
	}
	return row
}
