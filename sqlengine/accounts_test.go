package sqlengine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
)

func TestAccountStatements(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE USER ann@localhost, `o'neil`@'10.1.%'")
	c.exec("CREATE USER IF NOT EXISTS ann@localhost")
	c.fails("CREATE USER bob, 'ann'@'LOCALHOST'", 1396, "exists")
	c.fails("DROP USER bob", 1396) // The statement that failed made nobody.
	c.exec("DROP USER IF EXISTS bob")
	c.exec("ALTER USER IF EXISTS bob IDENTIFIED BY ''")
	c.exec("GRANT SELECT, insert ON TABLE t TO ann@localhost, `o'neil`@'10.1.%'")
	c.exec("GRANT ALL PRIVILEGES ON `my\\_db`.* TO ann@localhost")
	c.exec("REVOKE INSERT ON db.t FROM ann@localhost")
	c.exec("FLUSH PRIVILEGES")
	require.Len(t, c.rows("SHOW PRIVILEGES"), 7)
	grants := []string{
		"GRANT USAGE ON *.* TO `ann`@`localhost`", "GRANT SELECT ON `db`.`t` TO `ann`@`localhost`", "GRANT ALL PRIVILEGES ON `my_db`.* TO `ann`@`localhost`",
	}
	c.expect("SHOW GRANTS FOR ann@localhost", grants...)
	c.exec("REVOKE ALL, GRANT OPTION FROM ann@localhost")
	for _, grant := range grants {
		c.exec(grant)
	}
	c.expect("SHOW GRANTS FOR ann@localhost", grants...)
	c.expect("SHOW GRANTS", "GRANT ALL PRIVILEGES ON *.* TO `root`@`%` WITH GRANT OPTION")
	require.Contains(t, c.rows("SHOW USERS"), "o'neil|10.1.%|caching_sha2_password|0|SELECT, INSERT ON `db`.`t`")

	c.fails("REVOKE SELECT ON my_db.t FROM ann@localhost", 1141, "SHOW GRANTS")
	c.fails("GRANT SELECT ON t TO nobody", 1396)
	c.fails("CREATE USER bob@'example.com'", 1210, "not looked up")
	c.fails("DROP USER root", 1290, "built in")
	c.fails("SET PASSWORD = ''", 1290, "SINTER_ROOT_PASSWORD")
	for _, statement := range []string{
		"CREATE ROLE r", "GRANT r TO ann", "SET ROLE ALL", "GRANT SELECT (id) ON t TO ann", "GRANT FILE ON *.* TO ann", "GRANT ADMIN ON *.* TO ann",
		"GRANT CREATE USER ON *.* TO ann", "GRANT ALL ON db.* TO ann WITH GRANT OPTION", "GRANT SELECT ON `d%`.* TO ann",
		"CREATE USER bob REQUIRE SSL", "ALTER USER ann ACCOUNT LOCK", "CREATE USER bob IDENTIFIED WITH sha256_password BY ''",
	} {
		c.fails(statement, 1235)
	}
}

func TestPasswordsAreNeverRepeated(t *testing.T) {
	s := start(t)
	c := s.connect("multiStatements=true")
	for _, statement := range []string{
		"CREATE USER ann IDENTIFIED 'hunter2'", "CREATE USER ann IDENTIFIED BY hunter2", "CREATE USER ann IDENTIFIED BY 'hunter2",
		"CREATE USER ann IDENTIFED BY 'hunter2'", "CREATE USR ann IDENTIFIED BY 'hunter2'", "CREATE USER ann IDENTIFIED BY ‘hunter2’",
		"SET PASSWORD 'hunter2'", "SET PASSWORD = PASSWORD('hunter2')", "GRANT ALL ON *.* TO ann IDENTIFIED BY 'hunter2'",
		"CREATE USER ann IDENTIFIED WITH 'hunter2' BY ''", "ALTER USER nobody IDENTIFIED BY 'hunter2' x", "DROP TABLE; SET PASSWORD = 'hunter2'",
		"PREPARE p FROM 'SET PASSWORD ''hunter2'''", "EXPLAIN CREATE USER ann IDENTIFIED BY 'hunter2'", "CREATE OR REPLACE USER ann IDENTIFIED BY 'hunter2'",
	} {
		_, err := c.try(statement)
		require.Error(t, err, statement)
		require.NotContains(t, err.Error(), "hunter2", statement)
	}
	// The statement finds itself in the process list.
	c.exec("SET @shown = (SELECT MAX(info) FROM information_schema.processlist), @text = 'CREATE USER ann IDENTIFIED BY ''hunter2'''")
	require.Regexp(t, "^SET @shown .* <redacted>$", c.text("SELECT @shown"))
	require.NotContains(t, c.text("SELECT @shown"), "hunter2")
}

func TestConnectTakesItsAccountFromTheContext(t *testing.T) {
	s, _ := withTables(t)
	_, err := s.engine.Connect(t.Context(), "localhost")
	require.ErrorIs(t, err, accounts.ErrDenied)

	s.as("ann", "SELECT ON db.t")
	ann, err := accounts.Of(s.openService(service.Client)).Find(t.Context(), accounts.Name{User: "ann", Host: "%"})
	require.NoError(t, err)
	session, err := s.engine.Connect(accounts.NewContext(t.Context(), ann), "localhost")
	require.NoError(t, err)
	defer session.Close()

	// The session stays ann's, whatever account the context of a script has.
	asRoot := procedures.AsRoot(t.Context())
	require.NoError(t, session.Run(asRoot, "SELECT * FROM db.t", discard{}))
	require.ErrorContains(t, session.Run(asRoot, "SELECT * FROM db.secret", discard{}), "ERROR 1142")
}
