package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine"
)

func sqlCommand() *cobra.Command {
	var statements []string
	var format string
	cmd := &cobra.Command{
		Use:   "sql [-e SQL | FILE...]",
		Short: "Run SQL without a server",
		Long: "Run SQL from -e, from files or from standard input, without a server.\n\n" +
			"Results go to standard output, messages to standard error. The first failing statement ends the run.",
		Example: `  sinter sql -e "ALTER TABLE db.events COMPACT 'full'"` + "\n  sinter sql --format tsv nightly.sql",
	}
	opts := newOptions(cmd.Flags(), service.Client)
	cmd.Flags().StringArrayVarP(&statements, "execute", "e", nil, "the `SQL` to run")
	cmd.Flags().StringVar(&format, "format", "table", "how to print results: table, tsv or json")
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		out, err := newPrinter(format, cmd.OutOrStdout(), cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		scripts, err := readScripts(cmd, statements, files)
		if err != nil {
			return err
		}
		return opts.withEngine(cmd, func(engine *sqlengine.Engine, _ *service.Service) error {
			return runScripts(cmd, engine, scripts, out)
		})
	}
	return cmd
}

// runScripts runs scripts in one session, until a statement fails.
func runScripts(cmd *cobra.Command, engine *sqlengine.Engine, scripts []script, out sqlengine.Output) error {
	session, err := engine.Connect(procedures.AsRoot(cmd.Context()), "localhost")
	if err != nil {
		return err
	}
	defer session.Close()
	session.Open = func(name string) (io.ReadCloser, error) { return os.Open(name) }

	progress := &bar{Output: out, terminal: cmd.ErrOrStderr()}
	defer progress.erase()
	if canDraw(progress.terminal) {
		session.Progress = progress.show
	}

	for _, s := range scripts {
		if err := session.Run(cmd.Context(), s.text, progress); err != nil {
			return fmt.Errorf("%s%w", s.label, err)
		}
	}
	if session.HasWrites() {
		return errors.New("the script ended in a transaction, which was rolled back; end it with COMMIT")
	}
	return nil
}

// A script is the SQL of one -e, one file or standard input.
type script struct {
	label string // starts an error's message: a file's name and a colon, or nothing
	text  string
}

// readScripts reads all files first, so that a missing one leaves no work half done.
func readScripts(cmd *cobra.Command, statements, files []string) ([]script, error) {
	if len(statements) > 0 && len(files) > 0 {
		return nil, errors.New("give either -e or files, not both")
	}
	if len(statements) == 0 && len(files) == 0 {
		files = []string{"-"}
	}

	var scripts []script
	for _, text := range statements {
		scripts = append(scripts, script{text: text})
	}
	for _, name := range files {
		s, err := readScript(cmd, name)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, s)
	}
	return scripts, nil
}

// readScript reads a file, or standard input if the name is "-".
func readScript(cmd *cobra.Command, name string) (script, error) {
	var (
		label string
		data  []byte
		err   error
	)
	if name == "-" {
		data, err = readInput(cmd)
	} else {
		label = name + ": "
		data, err = os.ReadFile(name)
	}
	if err != nil {
		return script{}, err
	}

	text, err := decodeScript(data)
	if err != nil {
		return script{}, fmt.Errorf("%s%w", label, err)
	}
	return script{label: label, text: text}, nil
}

// decodeScript returns a file as UTF-8 with LF line ends, as the mysql client sends it.
func decodeScript(file []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(file))
	if err != nil {
		return "", err
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}

	// The output of mysqldump has binary values as raw bytes. In any other script, bytes
	// that are not UTF-8 are a mistake, and would quietly match no row.
	isDump := strings.Contains(text, "/*!40101 SET") && strings.Contains(text, "SET NAMES utf8")
	if isDump || utf8.ValidString(text) {
		return text, nil
	}
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return "", fmt.Errorf("line %d is not UTF-8; save the script in that encoding", i+1)
		}
	}
	return text, nil
}

// readInput reads standard input to its end, or until a signal comes.
func readInput(cmd *cobra.Command) ([]byte, error) {
	if f, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		cmd.PrintErrln("Type SQL, then Ctrl-D to run it.")
	}

	// A read cannot be cancelled, so it is left behind in its goroutine if a signal comes.
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = io.ReadAll(cmd.InOrStdin())
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-cmd.Context().Done():
		return nil, context.Cause(cmd.Context())
	}
}
