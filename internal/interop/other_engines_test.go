//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/peers"
)

// Java's own expiry, which Flink's maintenance calls, deletes the Puffin file of
// a vector that was replaced, whatever else that file holds.
func TestJavaExpiryAfterOneVectorIsReplaced(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 3, "(id bigint)")
	tb.fill("id", 2, 10)
	restore := tb.checkpoint()
	byMinor := func(ids string) {
		tb.deleteKeys("SELECT id FROM $t WHERE id IN "+ids, 0)
		tb.sinter(minor)
	}
	bySinter := func(ids string) { tb.sinter("DELETE FROM $t WHERE id IN " + ids) }
	bySpark := func(ids string) { tb.spark("DELETE FROM $t WHERE id IN " + ids) }

	for _, c := range []struct {
		name          string
		first, second func(ids string)
	}{
		{"two minors", byMinor, byMinor},
		{"Sinter's delete and then Spark's", bySinter, bySpark},
		{"Spark's delete and then a minor", bySpark, byMinor},
	} {
		c.first("(1, 11)")
		c.second("(2)")
		tb.sinter("INSERT INTO $t VALUES (100)")
		tb.call("expire_with_java", peers.Args{}, nil)
		require.Len(t, tb.values("SELECT id FROM $t"), 18, c.name)
		restore()
	}
}
