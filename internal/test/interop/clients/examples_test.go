//go:build interop

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const examples = "../../../../examples/clients/"

func TestExampleJDBC(t *testing.T) {
	table := smallFiles(t)
	p := java(t, examples+"Compact.java", table)
	p.env = []string{"SINTER_JDBC_URL=" + jdbcURL("mysql", "sslMode=REQUIRED")}
	require.Contains(t, p.output(t), "rewrote 3 files into 1")
	requireFiles(t, table, 1, 4)
}

func TestExampleODBC(t *testing.T) {
	table := smallFiles(t)
	p := python(t, examples+"compact_odbc.py", table)
	p.env = []string{"SINTER_ODBC=" + odbcString(t, true)}
	require.Regexp(t, `(?s)id BIGINT.*rewrote 3 files into 1`, p.output(t))
	requireFiles(t, table, 1, 4)
}

func TestExamplePython(t *testing.T) {
	table := smallFiles(t)
	query(t, "INSERT INTO "+table+" VALUES (4)") // one more than the trigger's count
	p := python(t, examples+"follow_advice.py", "shop")
	p.env = []string{"SINTER_URL=" + alchemyURL(true)}
	require.Contains(t, p.output(t), table+": 4 small files")
	require.Len(t, query(t, "SELECT file_path FROM "+table+".files"), 1)
}

// The crontab's command is run as cron would: by sh, in the home directory.
func TestExampleCron(t *testing.T) {
	table := smallFiles(t)
	home := t.TempDir()
	read := func(name string) string {
		text, err := os.ReadFile(examples + name)
		require.NoError(t, err)
		return string(text)
	}
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	write(".sinter.cnf", fmt.Sprintf("[client]\nhost=%s\nport=%s\nuser=analyst\npassword=%s\n", host, port, password))
	lines := strings.Split(strings.TrimSpace(read("crontab")), "\n")
	command := strings.Join(strings.Fields(lines[len(lines)-1])[5:], " ")
	cron := program{
		args: []string{"sh", "-c", "cd && " + command},
		env:  []string{"HOME=" + home, "PATH=" + tool(t, "mysql/bin") + ":/usr/bin:/bin"},
	}

	write("nightly.sql", read("nightly.sql"))
	_, mail, err := cron.run(t)
	require.Error(t, err)
	require.Contains(t, mail, "shop.orders")

	write("nightly.sql", strings.ReplaceAll(read("nightly.sql"), "shop.orders", table))
	stdout, mail, err := cron.run(t)
	require.NoError(t, err, mail)
	require.Empty(t, stdout+mail)
	requireFiles(t, table, 1, 4)
}
