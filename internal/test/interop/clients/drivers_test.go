//go:build interop

package clients

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

// java runs a source file with both JDBC drivers, and starts quickly.
func java(t *testing.T, file string, args ...string) program {
	return program{args: append([]string{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", tool(t, "jdbc") + "/*", file}, args...)}
}

func python(t *testing.T, file string, args ...string) program {
	return program{args: append([]string{tool(t, "pyclients/bin/python"), "-W", "error", file}, args...)}
}

func jdbcURL(scheme, options string) string {
	return fmt.Sprintf("jdbc:%s://%s/shop?user=analyst&password=%s&%s", scheme, sinter.Addr(), password, options)
}

func odbcString(t *testing.T, tls bool) string {
	return fmt.Sprintf("DRIVER=%s;SERVER=%s;PORT=%s;DATABASE=shop;UID=analyst;PWD=%s;CHARSET=utf8mb4;PLUGIN_DIR=%s;FORCETLS=%s",
		tool(t, "mariadb/libraries/odbc/libmaodbc.so"), host, port, password, tool(t, "mariadb/libraries/libmariadb3/plugin"), choose(tls, "1", "0"))
}

func testJDBC(t *testing.T, table, url string) {
	query(t, "CREATE TABLE "+table+"_copy "+everyType)
	java(t, "testdata/Jdbc.java", url, table, table+"_copy").output(t)
}

// Each JDBC driver prepares on the server under TLS, and by itself without.
func TestConnectorJ(t *testing.T) {
	eachTransport(t, func(t *testing.T, tls bool, table string) {
		testJDBC(t, table, jdbcURL("mysql", choose(tls,
			"sslMode=REQUIRED&useServerPrepStmts=true&useCursorFetch=true",
			"sslMode=DISABLED&allowPublicKeyRetrieval=true&rewriteBatchedStatements=true&useInformationSchema=false")))
	})
}

func TestMariaDBJDBC(t *testing.T) {
	eachTransport(t, func(t *testing.T, tls bool, table string) {
		testJDBC(t, table, jdbcURL("mariadb", choose(tls,
			"sslMode=trust&useServerPrepStmts=true", "sslMode=disable&allowPublicKeyRetrieval=true")))
	})
}

func TestODBC(t *testing.T) {
	eachTransport(t, func(t *testing.T, tls bool, table string) {
		python(t, "testdata/drivers.py", "odbc", odbcString(t, tls), table).output(t)
	})
}

func alchemyURL(tls bool) string {
	return fmt.Sprintf("mysql+pymysql://analyst:%s@%s/shop?%s", password, sinter.Addr(), choose(tls, "ssl_check_hostname=false", "ssl_disabled=true"))
}

func TestSQLAlchemy(t *testing.T) {
	eachTransport(t, func(t *testing.T, tls bool, table string) {
		python(t, "testdata/drivers.py", "sqlalchemy", alchemyURL(tls), table).output(t)
	})
}

func TestGo(t *testing.T) {
	eachTransport(t, func(t *testing.T, tls bool, table string) {
		db, err := sql.Open("mysql", fmt.Sprintf("analyst:%s@tcp(%s)/shop?parseTime=true&tls=%s", password, sinter.Addr(), choose(tls, "skip-verify", "false")))
		require.NoError(t, err)
		defer func() { require.NoError(t, db.Close()) }()

		require.Contains(t, goRows(t, db, "SHOW DATABASES"), []any{"shop"})
		require.Contains(t, goRows(t, db, "SHOW TABLES"), []any{"kinds"})
		require.Len(t, goRows(t, db, "SELECT column_name FROM information_schema.columns WHERE table_schema = ? AND table_name = ?", "shop", "kinds"), len(columns))

		want := [][]any{{
			int64(1), int64(1), int64(-9223372036854775807), float32(1.5), 0.30000000000000004, "12345678901234567890123456789.000000001",
			time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC), "23:59:58.000005", time.Date(2024, 2, 29, 1, 2, 3, 4000, time.UTC),
			time.Date(2040, 1, 1, 0, 0, 0, 5e8, time.UTC), "naïve 🧊 'q'", "123e4567-e89b-12d3-a456-426614174000", "\x00\xff'\\",
			"[1, 2]", `{"k": 9007199254740993}`, `{"a": "é"}`,
		}, append([]any{int64(2)}, make([]any, len(columns)-1)...)}
		require.Equal(t, want, goRows(t, db, "SELECT * FROM kinds ORDER BY id"), "as text")
		require.Equal(t, want, goRows(t, db, "SELECT * FROM kinds WHERE id > ? ORDER BY id", 0), "in binary")

		result, err := db.ExecContext(t.Context(), "ALTER TABLE "+table+" COMPACT WHERE id < ?", 3)
		require.NoError(t, err)
		replaced, err := result.RowsAffected()
		require.NoError(t, err)
		require.EqualValues(t, 2, replaced)
		expired := goRows(t, db, "CALL system.expire_snapshots(?, older_than => ?, retain_last => ?)", table, time.Now().Add(time.Hour), 1)
		require.EqualValues(t, 2, expired[0][0])
	})
}

// goRows returns the driver's own values, but strings for its bytes.
func goRows(t *testing.T, db *sql.DB, statement string, args ...any) (all [][]any) {
	rows, err := db.QueryContext(t.Context(), statement, args...)
	require.NoError(t, err)
	defer func() { require.NoError(t, rows.Close()) }()
	names, err := rows.Columns()
	require.NoError(t, err)
	for rows.Next() {
		row := make([]any, len(names))
		into := make([]any, len(names))
		for i := range row {
			into[i] = &row[i]
		}
		require.NoError(t, rows.Scan(into...))
		for i, v := range row {
			if b, ok := v.([]byte); ok {
				row[i] = string(b)
			}
		}
		all = append(all, row)
	}
	require.NoError(t, rows.Err())
	return all
}
