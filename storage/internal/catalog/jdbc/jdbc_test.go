package jdbc

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/props"
)

func open(t *testing.T, file, name string, properties map[string]string) (*registry, error) {
	c, err := Open(t.Context(), "sqlite:"+file, name, props.New(properties))
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c.(*registry), nil
}

func TestAMisspeltNameIsNoEmptyCatalog(t *testing.T) {
	file := filepath.Join(t.TempDir(), "catalog.db")
	ctx := t.Context()
	lake, err := open(t, file, "lake", nil)
	require.NoError(t, err)
	_, err = lake.Namespaces(ctx)
	require.NoError(t, err, "there is no other that could have been meant")
	require.NoError(t, lake.CreateNamespace(ctx, "db"))

	pond, err := open(t, file, "pond", nil)
	require.NoError(t, err)
	_, err = pond.Namespaces(ctx)
	require.ErrorContains(t, err, `has no catalog "pond", only ["lake"]`)
	_, err = pond.Pointer(ctx, catalog.Name{Namespace: "db", Table: "t"})
	require.ErrorIs(t, err, fault.ErrNoNamespace)
	require.ErrorContains(t, err, `only ["lake"]`)

	require.NoError(t, pond.CreateNamespace(ctx, "db"))
	_, err = open(t, file, "", nil)
	require.ErrorContains(t, err, `holds the catalogs ["lake" "pond"]`)

	require.NoError(t, pond.DropNamespace(ctx, "db"))
	_, err = pond.Namespaces(ctx)
	require.NoError(t, err, "it has been in use")
	only, err := open(t, file, "", nil)
	require.NoError(t, err)
	require.Equal(t, "lake", only.Name())
}

func TestSchemaVersions(t *testing.T) {
	file := filepath.Join(t.TempDir(), "catalog.db")
	ctx := t.Context()
	_, err := open(t, file, "", map[string]string{"jdbc.init-catalog-tables": "false"})
	require.ErrorContains(t, err, "no such table")

	old, err := open(t, file, "", map[string]string{"jdbc.schema-version": "V0"})
	require.NoError(t, err)
	require.NoError(t, old.CreateNamespace(ctx, "db"))
	require.NoError(t, old.Insert(ctx, catalog.State{Name: catalog.Name{Namespace: "db", Table: "t"}, Location: "here"}))
	require.False(t, old.upgraded.Load())

	upgraded, err := open(t, file, "", map[string]string{"jdbc.schema-version": "v1"})
	require.NoError(t, err)
	_, err = upgraded.exec(ctx, `INSERT INTO iceberg_tables VALUES ('sinter', 'db', 'v', 'there', NULL, 'VIEW')`)
	require.NoError(t, err)
	tables, err := old.Tables(ctx, "db")
	require.NoError(t, err)
	require.Equal(t, []string{"t"}, tables, "an upgrade by another client is noticed")
}

func TestAddresses(t *testing.T) {
	a, err := parseAddress("//me:p@s%2F:s@one:1,[::1],two/my%20db?sslmode=a+b", false, postgresOptions, props.New(nil))
	require.NoError(t, err)
	require.Equal(t, []string{"one", "::1", "two"}, a.hosts)
	require.Equal(t, []string{"1", "", ""}, a.ports)
	require.Equal(t, []string{"my db", "me", "p@s/:s", "a+b"}, []string{a.database, a.option("user"), a.option("password"), a.option("sslmode")})

	p := props.New(map[string]string{"jdbc.user": "you", "jdbc.ssl": "true", "jdbc.other": "x"})
	a, err = parseAddress("//one/db?user=me&password=it's+a%2B&currentSchema=ice", true, postgresOptions, p)
	require.NoError(t, err)
	settings, err := libpqSettings(a)
	require.NoError(t, err)
	for _, want := range []string{`user='you'`, `password='it\'s a+'`, `search_path='ice'`, `sslmode='verify-full'`} {
		require.Contains(t, settings, want)
	}
	unused, _ := p.Unused()
	require.Equal(t, []string{"jdbc.other"}, unused)
}

// None of these gets as far as a connection.
func TestBadURIsKeepTheirPasswords(t *testing.T) {
	for uri, want := range map[string]string{
		"postgres://me:hunter/two@127.0.0.1/db":                          "malformed",
		"postgres://me:12?hunter@127.0.0.1/db":                           "malformed",
		"postgres://me:hunter%zz@127.0.0.1/db":                           "malformed",
		"mysql://me:hunter@tcp(host:3306)/db":                            "malformed",
		"jdbc:postgresql://127.0.0.1/db&password=hunter":                 "malformed",
		"jdbc:mysql://127.0.0.1;Password=hunter/db?user=me":              "malformed",
		"jdbc:mysql://127.0.0.1/db?user=me;password=hunter":              "malformed",
		"jdbc:postgresql://127.0.0.1/db?password=a&hunter=two":           "does not know",
		"postgres://me:hunter@127.0.0.1/db?sslmod=require":               "did you mean sslmode?",
		"postgres://me:hunter@127.0.0.1/db?sslmode=perhaps":              "sslmode is invalid",
		"postgres://me:hunter@127.0.0.1/db?targetServerType=secondary":   "must be primary",
		"mysql://me:hunter@127.0.0.1":                                    "a database",
		"mysql://me:hunter@127.0.0.1/db?sslMode=perhaps":                 "sslMode must be",
		"mysql://me:hunter@127.0.0.1/db?sslMode=REQUIRED&ssl-ca=ca.pem":  "would ignore the certificates",
		"mysql://me:hunter@127.0.0.1/db?socketTimeout=5s":                "whole number",
		"jdbc:mysql://127.0.0.1/db?user=me&password=hunter&useSSL=maybe": "true or false",
	} {
		_, err := connect(uri, props.New(nil))
		require.ErrorIs(t, err, fault.ErrInvalid, uri)
		require.ErrorContains(t, err, want, uri)
		require.NotContains(t, err.Error(), "hunter")
	}
}

func TestAPanicLeavesNoTransactionOpen(t *testing.T) {
	ctx := t.Context()
	c, err := open(t, filepath.Join(t.TempDir(), "catalog.db"), "lake", nil)
	require.NoError(t, err)
	require.NoError(t, c.CreateNamespace(ctx, "db"))
	require.Panics(t, func() {
		_ = c.transact(ctx, func(s session) error {
			_, err := s.exec(ctx, "DELETE FROM iceberg_namespace_properties")
			require.NoError(t, err)
			panic("midway")
		})
	})
	names, err := c.Namespaces(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"db"}, names)
}
