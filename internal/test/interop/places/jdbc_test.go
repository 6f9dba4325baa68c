//go:build interop

package places

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

var (
	thePostgres = shared(func(ctx context.Context, dir string) (*peers.SQLServer, error) {
		return peers.StartPostgres(ctx, disk(dir))
	})
	theMySQL = shared(func(ctx context.Context, dir string) (*peers.SQLServer, error) {
		return peers.StartMySQL(ctx, dir, disk(dir))
	})

	// In PostgreSQL Sinter creates the catalog's tables, at version 1.
	postgresOnDisk = newPlace("postgres_disk", 2, func(context.Context, string) (peers.Place, error) {
		server, err := thePostgres()
		if err != nil {
			return peers.Place{}, err
		}
		return server.Place(), nil
	})
	// In MySQL Spark does, at version 0 and with the server's collation.
	mysqlOnDisk = newPlace("mysql_disk", 2, func(ctx context.Context, _ string) (peers.Place, error) {
		server, err := theMySQL()
		if err != nil {
			return peers.Place{}, err
		}
		spark, err := theSpark()
		if err == nil {
			err = spark.Attach(ctx, "first", server.Place())
		}
		if err == nil {
			_, err = spark.Query(ctx, "SHOW NAMESPACES IN first")
		}
		return server.Place(), err
	})
)

// A backing is a new database of a server, for one test's catalog.
type backing struct {
	peers.SQLServer
	t         *testing.T
	admin     *sql.DB
	warehouse string
}

var backings atomic.Int64

func onServers(t *testing.T, test func(*testing.T, *backing)) {
	t.Parallel()
	t.Run("postgres", func(t *testing.T) { test(t, newBacking(t, thePostgres)) })
	t.Run("mysql", func(t *testing.T) { test(t, newBacking(t, theMySQL)) })
}

func newBacking(t *testing.T, start func() (*peers.SQLServer, error)) *backing {
	server, err := start()
	require.NoError(t, err)
	b := &backing{SQLServer: *server, t: t, warehouse: t.TempDir()}
	name := fmt.Sprint("backing", backings.Add(1))
	b.connect()
	b.exec("CREATE DATABASE " + name)
	b.Database = name
	b.connect()
	return b
}

func (b *backing) connect() {
	db, err := sql.Open(b.pick("pgx", "mysql"), b.pick(b.uri(""), fmt.Sprintf("%s:%s@tcp(%s)/%s", b.User, b.Password, b.Addr, b.Database)))
	require.NoError(b.t, err)
	b.t.Cleanup(func() { require.NoError(b.t, db.Close()) })
	b.admin = db
}

func (b *backing) pick(postgres, mysql string) string {
	if b.Scheme == "mysql" {
		return mysql
	}
	return postgres
}

func (b *backing) exec(statements ...string) {
	b.t.Helper()
	for _, statement := range statements {
		_, err := b.admin.ExecContext(b.t.Context(), statement)
		require.NoError(b.t, err, statement)
	}
}

func (b *backing) uri(options string) string {
	return fmt.Sprintf("%s://%s:%s@%s/%s?%s", b.Scheme, b.User, b.Password, b.Addr, b.Database, options)
}

func (b *backing) try(uri string) (*storage.Catalog, error) {
	c, err := storage.Open(b.t.Context(), storage.Config{Catalog: uri, Warehouse: b.warehouse})
	if err == nil {
		b.t.Cleanup(func() { require.NoError(b.t, c.Close()) })
	}
	return c, err
}

func (b *backing) open(uri string) *storage.Catalog {
	b.t.Helper()
	c, err := b.try(uri)
	require.NoError(b.t, err)
	return c
}

// table creates db.t, which the Sinter under test reaches at a URI.
func (b *backing) table(uri string) *testkit.Table {
	w := &testkit.World{T: b.t, Dir: b.warehouse, Rival: b.open(b.uri(""))}
	require.NoError(b.t, w.Rival.CreateNamespace(b.t.Context(), "db"))
	w.Catalog = b.open(uri)
	return w.Create("t", 2)
}

// add inserts a row through the Sinter under test.
func add(ctx context.Context, table *testkit.Table, id int64) error {
	loaded, err := table.Catalog.Table(ctx, table.Name)
	if err != nil {
		return err
	}
	return testkit.Change(ctx, loaded, []testkit.Row{{testkit.IDField: id}}, nil)
}

func TestJDBCSaysWhatIsWrong(t *testing.T) {
	onServers(t, func(t *testing.T, b *backing) {
		refuses := func(uri, want string) {
			t.Helper()
			_, err := b.try(uri)
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), b.Password)
		}
		with := func(old, with string) string { return strings.Replace(b.uri(""), old, with, 1) }
		refuses(with(b.Password, b.Password+"x"), "check the user and the password")
		refuses(with(b.Database, "nowhere"), "correct the database")
		refuses(with(b.Addr, startRelay(t, "").addr), "check the host, the port")

		verify := b.pick("sslmode=verify-full", "sslMode=VERIFY_IDENTITY")
		authority := b.pick("&sslrootcert=", "&ssl-ca=") + b.Certificate
		refuses(b.uri(verify), "give the certificate")
		refuses(b.uri(b.pick("sslmode=verify-ca", "sslMode=VERIFY_CA")), "give the certificate")

		user := b.Database + "_user"
		b.exec("CREATE USER " + user + b.pick(" PASSWORD '", " IDENTIFIED BY '") + b.Password + "'")
		b.exec(b.pick("GRANT CONNECT ON DATABASE "+b.Database, "GRANT SHOW VIEW ON "+b.Database+".*") + " TO " + user)
		plain := with("//"+b.User, "//"+user)
		refuses(plain, b.pick("a user who may create tables", "the user needs"))

		require.NoError(t, b.open(b.uri(verify+authority)).CreateNamespace(t.Context(), "db"))
		b.open(b.uri(b.pick("sslmode=verify-ca", "sslMode=VERIFY_CA") + authority))
		refuses(plain, "SELECT, INSERT, UPDATE and DELETE")
		b.exec("GRANT SELECT ON iceberg_tables TO "+user, "GRANT SELECT ON iceberg_namespace_properties TO "+user)
		table := (&testkit.World{T: t, Dir: b.warehouse, Catalog: b.open(plain), Rival: b.open(b.uri(""))}).Create("t", 2)
		before := table.OnDisk()
		require.ErrorContains(t, add(t.Context(), table, 1), "SELECT, INSERT, UPDATE and DELETE")
		require.Equal(t, before, table.OnDisk())
		b.exec("GRANT UPDATE ON iceberg_tables TO " + user)
		require.NoError(t, add(t.Context(), table, 1))

		require.ErrorIs(t, table.Rival.SetNamespaceProperties(t.Context(), "db", map[string]string{"k": strings.Repeat("v", 1001)}, nil), storage.ErrInvalid)
	})
}

func TestJDBCOutcomes(t *testing.T) {
	onServers(t, func(t *testing.T, b *backing) {
		relay := startRelay(t, b.Addr)
		table := b.table(strings.Replace(b.uri(b.pick("sslmode=disable", "sslMode=DISABLED")), b.Addr, relay.addr, 1))
		ctx := testkit.Quick()

		relay.loseReply("UPDATE")
		require.NoError(t, add(ctx, table, 1), "an update without its commit is safe to repeat")
		relay.loseReply("COMMIT")
		require.NoError(t, add(ctx, table, 2), "a look at the table shows the commit")
		relay.hangUp()
		require.NoError(t, add(ctx, table, 3), "dead connections are replaced")
		require.Len(t, table.Metadata().Snapshots(), 3)
		require.Len(t, table.Places(), 3)
		require.Empty(t, table.Strays())

		// While a rival holds the row, a commit can still be given up for certain.
		lock, err := b.admin.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		_, err = lock.ExecContext(t.Context(), "UPDATE iceberg_tables SET previous_metadata_location = NULL")
		require.NoError(t, err)
		killed, kill := context.WithCancel(ctx)
		defer kill()
		relay.on("UPDATE", func() (bool, bool) { time.AfterFunc(20*time.Millisecond, kill); return true, true })
		err = add(killed, table, 4)
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, storage.ErrUnknownOutcome)
		require.NoError(t, lock.Rollback())
		require.NoError(t, add(ctx, table, 5))
		require.Len(t, table.Places(), 4)
		require.Empty(t, table.Strays())

		relay.on("COMMIT", func() (bool, bool) { return false, false })
		require.ErrorIs(t, add(ctx, table, 6), storage.ErrUnknownOutcome)
		require.Len(t, table.Places(), 4)
		require.NotEmpty(t, table.Strays(), "in doubt, no file is deleted")

		relay.loseReply("COMMIT")
		require.ErrorIs(t, table.Catalog.DropTable(ctx, table.Name), storage.ErrUnknownOutcome)
	})
}

func TestJDBCTimesOut(t *testing.T) {
	b := newBacking(t, theMySQL)
	table := b.table(b.uri("socketTimeout=1000"))
	t.Parallel()
	lock, err := b.admin.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = lock.ExecContext(t.Context(), "UPDATE iceberg_tables SET previous_metadata_location = 'held'")
	require.NoError(t, err)
	err = add(t.Context(), table, 1)
	require.ErrorContains(t, err, "keeps the catalog locked")
	require.NotErrorIs(t, err, storage.ErrUnknownOutcome)
	require.NoError(t, lock.Rollback())
}

// It is not parallel, since MySQL's setting is the whole server's.
func TestJDBCReplicaFindsNoOrphans(t *testing.T) {
	for _, start := range []func() (*peers.SQLServer, error){thePostgres, theMySQL} {
		b := newBacking(t, start)
		name := b.table(b.uri("")).Name
		b.exec(b.pick("ALTER DATABASE "+b.Database+" SET default_transaction_read_only = on", "SET GLOBAL read_only = ON"))
		table, err := b.open(b.uri("")).Table(t.Context(), name)
		if err == nil {
			_, err = table.PlanOrphans(t.Context(), storage.OrphanOptions{})
		}
		b.exec(b.pick("SELECT 1", "SET GLOBAL read_only = OFF"))
		require.ErrorContains(t, err, "may be a replica")
	}
}

func TestJDBCComparesExactly(t *testing.T) {
	onServers(t, func(t *testing.T, b *backing) {
		table := b.table(b.uri(""))
		c := table.Catalog
		ctx := t.Context()
		if b.Scheme == "mysql" {
			// As Java's tables are on many older servers.
			const lax = " CONVERT TO CHARACTER SET utf8mb3 COLLATE utf8mb3_general_ci"
			b.exec("ALTER TABLE iceberg_tables"+lax, "ALTER TABLE iceberg_namespace_properties"+lax)
			require.ErrorContains(t, c.CreateNamespace(ctx, "DB"), "MySQL takes for the same")
			require.ErrorContains(t, c.CreateTable(ctx, storage.Name{Namespace: "db", Table: "T"}, table.Load().Definition()), "MySQL takes for the same")
			require.ErrorIs(t, c.CreateNamespace(ctx, "🧊"), storage.ErrInvalid)
		}
		for _, alike := range []string{"T", "t ", "ť"} {
			name := storage.Name{Namespace: "db", Table: alike}
			require.ErrorIs(t, c.DropTable(ctx, name), storage.ErrNoTable)
			require.ErrorIs(t, c.RenameTables(ctx, []storage.Name{name}, []storage.Name{{Namespace: "db", Table: "u"}}), storage.ErrNoTable)
		}
		require.ErrorIs(t, c.DropNamespace(ctx, "DB"), storage.ErrNoNamespace)

		awkward := map[string]string{"é?": `\' $1 ?`}
		for range 2 { // The second time, no row changes.
			require.NoError(t, c.SetNamespaceProperties(ctx, "db", awkward, []string{"É?"}))
		}
		got, err := c.NamespaceProperties(ctx, "db")
		require.NoError(t, err)
		require.Equal(t, awkward, got)

		b.exec("INSERT INTO iceberg_tables VALUES ('sinter', 'DB', 'v', 'nowhere', NULL, 'VIEW')")
		names, err := c.Namespaces(ctx)
		require.NoError(t, err)
		require.Equal(t, []string{"DB", "db"}, names)
		names, err = c.Tables(ctx, "DB")
		require.NoError(t, err)
		require.Empty(t, names)

		shout := func() {
			b.exec("UPDATE iceberg_tables SET metadata_location = replace(metadata_location, '.json', '.JSON')")
		}
		require.ErrorContains(t, add(testkit.Racing(shout), table, 1), ".JSON", "the swap is stale, and the next try finds no such file")

		if b.Scheme == "mysql" {
			b.exec("ALTER TABLE iceberg_tables DROP PRIMARY KEY, ENGINE=MyISAM")
			_, err := b.try(b.uri(""))
			require.ErrorContains(t, err, "has no transactions")
		}
	})
}
