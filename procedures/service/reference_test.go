package service

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
)

var update = flag.Bool("update", false, "write docs/reference/procedures.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference/procedures.md"
	page := `# Procedures

<!-- Generated from the declarations: go test ./procedures/service -run Reference -update -->

Parameters are in positional order. A procedure that Spark has keeps Spark's parameters and result columns, and ours
come after them. [Maintenance](maintenance.md) says which files each one picks, and
[the service](service.md) explains policies.
`
	for _, p := range slices.Concat(procedures.Builtin(), (*Service)(nil).Procedures()) {
		page += "\n" + p.Reference()
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(page), 0o666))
	}
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, page, string(written), "run this test with -update")
}
