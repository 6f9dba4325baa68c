package show

import (
	"crypto/tls"
	"fmt"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/sqlengine/internal/exec"
)

// statusRowSQL takes the name and the value of one row of SHOW STATUS.
const statusRowSQL = "SELECT '%s' COLLATE utf8mb4_0900_ai_ci AS Variable_name, '%v' AS `Value`"

// statusQuery answers SHOW STATUS with the few figures that Sinter has. go-mysql-server would give
// hundreds of zeros.
func statusQuery(env *exec.Env, stmt *ast.Show) (ast.Statement, error) {
	status := env.Status()
	var cipher, version string
	if status.TLS != nil {
		cipher = tls.CipherSuiteName(status.TLS.CipherSuite)
		version = strings.Replace(tls.VersionName(status.TLS.Version), " ", "v", 1) // MySQL writes TLSv1.3.
	}

	rows := []string{
		fmt.Sprintf(statusRowSQL, "Connections", status.Connections),
		fmt.Sprintf(statusRowSQL, "Questions", status.Questions),
		fmt.Sprintf(statusRowSQL, "Ssl_cipher", cipher),
		fmt.Sprintf(statusRowSQL, "Ssl_version", version),
		fmt.Sprintf(statusRowSQL, "Threads_connected", status.Connected),
		fmt.Sprintf(statusRowSQL, "Uptime", status.Uptime),
	}
	pattern := strings.ToLower(likePattern(stmt))
	text := fmt.Sprintf("SELECT * FROM (%s) AS t WHERE LOWER(Variable_name) LIKE %s",
		strings.Join(rows, " UNION ALL "), sqltext.String(pattern))
	return parseWithWhere(env, text, stmt)
}
