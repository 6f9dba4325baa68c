package procedures_test

import (
	"context"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// A managed is a table with a policy and a clock, both in its env.
type managed struct {
	*testkit.Table
	env procedures.Env
}

func manage(tbl *testkit.Table, policy procedures.Policy) *managed {
	m := &managed{tbl, tbl.Env()}
	m.env.Policy = func(context.Context, storage.Name) (procedures.Policy, error) { return policy, nil }
	return m
}

func (m *managed) health() *procedures.Health {
	m.T.Helper()
	h, err := procedures.Assess(testkit.Quick(), m.env, m.Load())
	require.NoError(m.T, err)
	return h
}

func (m *managed) due() (kinds []string) {
	for _, d := range m.health().Due {
		kinds = append(kinds, string(d.Kind))
	}
	return kinds
}

func (m *managed) try(kind string) (procedures.Result, error) {
	p, err := procedures.Automatic(m.Name, procedures.Kind(kind)).Plan(testkit.Quick(), m.env)
	if err != nil {
		return procedures.Result{}, err
	}
	return p.Run(testkit.Quick())
}

func (m *managed) run(kind string) procedures.Result {
	m.T.Helper()
	r, err := m.try(kind)
	require.NoError(m.T, err)
	return r
}

func (m *managed) plan(r procedures.Registry, name string, args procedures.Args) procedures.Plan {
	m.T.Helper()
	proc, err := r.Lookup(name)
	require.NoError(m.T, err)
	args["table"] = m.Name.Table
	p, err := procedures.Request{Procedure: proc, Args: args}.Plan(testkit.Quick(), m.env)
	require.NoError(m.T, err)
	return p
}

func (m *managed) call(name string) procedures.Result {
	m.T.Helper()
	r, err := m.plan(procedures.Builtin(), name, procedures.Args{}).Run(testkit.Quick())
	require.NoError(m.T, err)
	return r
}

// crosses checks that nothing is due, that after one more step kind is, and that running it clears that.
func (m *managed) crosses(kind string, step func()) procedures.Result {
	m.T.Helper()
	version := m.Load().Version()
	require.Empty(m.T, m.due())
	require.Contains(m.T, m.run(kind).Message, "Nothing to do: ")
	require.Equal(m.T, version, m.Load().Version())
	step()
	require.Equal(m.T, []string{kind}, m.due())
	rows := m.Rows()
	m.env.Job = "17"
	r := m.run(kind)
	require.Equal(m.T, rows, m.Rows())
	require.Empty(m.T, m.due())
	require.Equal(m.T, "17", m.Metadata().CurrentSnapshot().Summary.Properties[procedures.JobProperty])
	require.Positive(m.T, r.Before.Bytes)
	require.Positive(m.T, r.After.Bytes)
	return r
}

func span(from, n int64) (ids []int64) {
	for id := range n {
		ids = append(ids, from+id)
	}
	return ids
}

func TestFullTrigger(t *testing.T) {
	m := manage(testkit.New(t).Create("t", 2, testkit.ByPart), procedures.Policy{})
	for id := range int64(3) {
		m.Insert("a", id)
		m.Insert("b", 10+id)
	}
	r := m.crosses("full", func() {
		m.Insert("a", 3)
		h := m.health()
		require.Equal(t, []int{7, 7, 0, 7, 7}, []int{h.DataFiles, h.SmallFiles, h.DeleteFiles, h.Snapshots, h.Manifests})
		require.Equal(t, h.TotalBytes, m.Metadata().CurrentSnapshot().Summary.Properties.GetInt64("total-files-size", 0))
		require.Equal(t, "ALTER TABLE db.t COMPACT 'full'", h.Recommendation)
		require.Equal(t, "ALTER TABLE db.t PARTITION (part = 'a') COMPACT 'full'", h.Partitions[0].Recommendation)
		require.Empty(t, h.Partitions[1].Recommendation)
	})
	require.Equal(t, [2]int{4, 1}, [2]int{r.Before.Files, r.After.Files})
	m.RequireFiles(4, 0)
}

func TestMajorAndMinorTriggers(t *testing.T) {
	for _, version := range []int{2, 3} {
		m := manage(testkit.New(t).Create("t", version), procedures.Policy{})
		m.Insert("a", span(0, 5000)...)
		for id := range int64(3) {
			m.DeleteKeys(nil, id)
		}
		m.crosses("minor", func() { m.DeleteKeys(nil, 3) })
		m.RequireFiles(1, 1)

		m.Delete(span(4, 996)...)
		m.crosses("major", func() { m.Delete(1000) })
		m.RequireFiles(1, 0)
	}
}

func TestManifestsTrigger(t *testing.T) {
	m := manage(testkit.New(t).Create("t", 2, testkit.ByPart), procedures.Policy{})
	for id := range int64(8) {
		m.Insert(string(rune('a'+id)), id)
	}
	r := m.crosses("rewrite_manifests", func() {
		m.Insert("z", 100)
		require.Equal(t, "CALL rewrite_manifests('db.t')", m.health().Recommendation)
	})
	require.Equal(t, [2]int{9, 1}, [2]int{r.Before.Files, r.After.Files})
}

func TestStreamStaysBounded(t *testing.T) {
	for _, version := range []int{2, 3} {
		m := manage(testkit.New(t).Create("t", version), procedures.Policy{Retention: &procedures.Retention{RetainLast: 3}})
		random := rand.New(rand.NewPCG(1, uint64(version)))
		m.Insert("a", span(0, 3000)...)
		for next := int64(3000); next < 3100; next += 4 {
			m.Insert("a", span(next, 4)...)
			m.Delete(random.Int64N(3000), next-random.Int64N(8))
			m.DeleteKeys(nil, random.Int64N(3000), next+1)
			m.DeleteKeys(nil, -next)
			rows := m.Rows()
			for round := 0; len(m.due()) > 0; round++ {
				require.Less(t, round, 8, "still due: %v", m.health().Due)
				m.run(m.due()[0])
			}
			require.Equal(t, rows, m.Rows())
			h := m.health()
			require.LessOrEqual(t, h.DataFiles, 3)
			require.LessOrEqual(t, h.DeleteFiles, 3*h.DataFiles+3)
			require.LessOrEqual(t, h.Snapshots, 4)
		}
	}
}

// By its metadata, a shared position-delete file also applies to a rewrite's outputs.
func TestSharedDeletesDoNotTriggerAgain(t *testing.T) {
	m := manage(testkit.New(t).Create("t", 2), procedures.Policy{})
	m.Insert("a", span(0, 20000)...)
	m.Insert("a", span(20000, 10)...)
	m.crosses("major", func() { m.DeleteShared(0, 20001) })
	m.RequireFiles(2, 1)
}

func TestOrderTriggersNothing(t *testing.T) {
	m := manage(testkit.New(t).Create("t", 2), procedures.Policy{})
	require.NoError(t, procedures.SetWriteOrder(t.Context(), m.env, m.Name, "id DESC"))
	for id := range int64(3) {
		m.Insert("a", id, 10+id)
	}
	m.crosses("full", func() { m.Insert("a", 5) })
	require.EqualValues(t, 12, m.Places()[0].Row.ID())
	m.Insert("a", 6, 7)
	require.Empty(t, m.due())
}

func TestAutomaticWorkFailsOnDamage(t *testing.T) {
	for _, damage := range []func(string) error{os.Remove, func(name string) error { return os.Truncate(name, 20) }} {
		m := manage(testkit.New(t).Create("t", 2, testkit.ByPart), procedures.Policy{})
		for id := range int64(8) {
			m.Insert([]string{"a", "b"}[id%2], id)
		}
		require.NoError(t, damage(strings.TrimPrefix(m.DataFileOf(0).Path, "file:")))
		r, err := m.try("full")
		require.ErrorIs(t, err, storage.ErrDamaged)
		require.ErrorIs(t, err, procedures.ErrIncomplete)
		require.EqualValues(t, 4, r.Replaced)

		require.NoError(t, damage(strings.TrimPrefix(m.Metadata().CurrentSnapshot().ManifestList, "file:")))
		_, err = procedures.Assess(t.Context(), m.env, m.Load())
		require.ErrorIs(t, err, storage.ErrDamaged)
	}
}

func TestTiersFollowThePolicy(t *testing.T) {
	const small, alias = "sinter.compaction.full.small-file-bytes", "holodesk.fullcompaction.filesize.threshold"
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	// check takes why the files are not small, or "" if they are.
	check := func(policy procedures.Policy, by string) {
		t.Helper()
		m := manage(tbl, policy)
		p, err := procedures.Compact().On(m.Name, nil).Plan(t.Context(), m.env)
		require.NoError(t, err)
		compact := p.Explain().Rows[0]
		maintain := m.plan(procedures.Builtin(), "maintain", procedures.Args{}).Explain().Rows[0]
		if by == "" {
			require.Equal(t, []any{"rewrite", "run", 2}, []any{compact[1], maintain[1], m.health().SmallFiles})
			return
		}
		require.Contains(t, compact[6], "see "+by)
		require.Contains(t, maintain[4], "see "+by)
		require.Zero(t, m.health().SmallFiles)
	}
	tbl.Set("write.target-file-size-bytes", "100")
	check(procedures.Policy{}, "write.target-file-size-bytes")
	check(procedures.Policy{TargetSize: 200}, "the policy's target_size_mb")
	policy := procedures.Policy{TargetSize: 1 << 20}
	check(policy, "")
	require.Equal(t, "rewrite", manage(tbl, policy).plan(procedures.Commands(), "optimize", procedures.Args{}).Explain().Rows[0][1])
	policy.Defaults = map[string]string{small: "10"}
	check(policy, small)
	tbl.Set(alias, "100000")
	check(policy, "")
	tbl.Set(small, "10")
	check(policy, small)

	tbl.Set("holodesk.fullcompaction.filenum.threshold", "0")
	_, err := manage(tbl, policy).try("full")
	require.ErrorContains(t, err, `holodesk.fullcompaction.filenum.threshold is "0"`)
}

func TestJobIsNotOnTheCommitThatNumbersRows(t *testing.T) {
	m := manage(messy(t, 2), procedures.Policy{})
	m.Set("format-version", "3")
	m.env.Job = "4"
	r := m.call("maintain")
	require.Equal(t, [2]int{int(r.Replaced), 2}, [2]int{r.Before.Files, r.After.Files})
	head := m.Metadata().CurrentSnapshot()
	require.Equal(t, "4", head.Summary.Properties[procedures.JobProperty])
	numbering := m.Metadata().SnapshotByID(*head.ParentSnapshotID).Summary
	require.EqualValues(t, "replace", numbering.Operation)
	require.NotContains(t, numbering.Properties, procedures.JobProperty)
}
