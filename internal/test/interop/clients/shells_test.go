//go:build interop

package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// shell is one of the command-line tools, logged in as the analyst.
func shell(t *testing.T, name, input string, args ...string) program {
	return program{input: input, env: []string{"MYSQL_PWD=" + password}, args: append([]string{
		tool(t, name), "--no-defaults", "--host=" + host, "--port=" + port, "--user=analyst", "--default-character-set=utf8mb4",
	}, args...)}
}

func TestMySQL(t *testing.T) {
	eachTransport(t, func(t *testing.T, tls bool, table string) {
		testShell(t, "mysql/bin/mysql", tls, table, choose(tls, "--ssl-mode=REQUIRED", "--ssl-mode=DISABLED"), "--get-server-public-key", "--commands")
	})
}

func TestMariaDB(t *testing.T) {
	eachTransport(t, func(t *testing.T, tls bool, table string) {
		testShell(t, "mariadb/usr/bin/mariadb", tls, table, choose(tls, "--ssl", "--skip-ssl"), "--disable-ssl-verify-server-cert")
	})
}

func testShell(t *testing.T, name string, tls bool, table string, flags ...string) {
	run := func(script string) string {
		return shell(t, name, script, append(flags, "--batch", "--skip-column-names", "--binary-as-hex", "shop")...).output(t)
	}
	status := run("status\n")
	require.Equal(t, tls, strings.Contains(status, "Cipher in use"), status)
	require.Regexp(t, `Current user:\s+analyst@(?s:.*)Uptime:.*sec`, status)

	require.Contains(t, run("SHOW DATABASES"), "shop\n")
	require.Contains(t, run("SHOW TABLES"), "kinds\n")
	require.Regexp(t, "^"+strings.Join(columns, `\t.*\n`)+`\t`, run("DESCRIBE kinds"))
	require.Equal(t, strings.Join([]string{
		"1", "1", "-9223372036854775807", "1.5", "0.30000000000000004", "12345678901234567890123456789.000000001", "1969-12-31",
		"23:59:58.000005", "2024-02-29 01:02:03.000004", "2040-01-01 00:00:00.500000", "naïve 🧊 'q'",
		"123e4567-e89b-12d3-a456-426614174000", "0x00FF275C", "[1, 2]", `{"k": 9007199254740993}`, `{"a": "é"}`,
	}, "\t")+"\n", run("SELECT * FROM kinds WHERE id = 1"))

	run(fmt.Sprintf(`SET @table = '%s', @below = 3, @keep = 1, @until = NOW() + INTERVAL 1 DAY;
		PREPARE compaction FROM 'ALTER TABLE %[1]s COMPACT WHERE id < ?';
		EXECUTE compaction USING @below;
		PREPARE expiry FROM 'CALL system.expire_snapshots(?, older_than => ?, retain_last => ?)';
		EXECUTE expiry USING @table, @until, @keep;`, table))
}

// The client learns the columns by COM_FIELD_LIST.
func TestCompletion(t *testing.T) {
	p := shell(t, "mariadb/usr/bin/mariadb", "SELECT kinds.insta\t FROM kinds;\nquit\n", "shop")
	p.args = python(t, "testdata/terminal.py", p.args...).args
	p.env = append(p.env, "TERM=xterm", "HOME="+t.TempDir())
	require.Contains(t, p.output(t), "2040-01-01 00:00:00.500000")
}

func TestMySQLShow(t *testing.T) {
	require.Regexp(t, `\| kinds +\| Iceberg +\|.*\| 2 +\|`, shell(t, "mysql/bin/mysqlshow", "", "--status", "shop", "kinds").output(t))
}

func TestDumpAndRestore(t *testing.T) {
	dump := shell(t, "mysql/bin/mysqldump", "", "--skip-opt", "--quick", "--extended-insert", "--set-charset", "--hex-blob",
		"--no-tablespaces", "--set-gtid-purged=OFF", "shop", "kinds").output(t)
	query(t, "CREATE DATABASE restored")
	shell(t, "mysql/bin/mysql", dump, "restored").output(t)

	for _, statement := range []string{"SELECT * FROM kinds ORDER BY id", "DESCRIBE kinds"} {
		require.Equal(t, shell(t, "mysql/bin/mysql", statement, "shop").output(t), shell(t, "mysql/bin/mysql", statement, "restored").output(t))
	}
}
