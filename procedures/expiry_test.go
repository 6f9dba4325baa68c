package procedures_test

import (
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
)

func (m *managed) callWith(r procedures.Registry, name string, args procedures.Args) procedures.Result {
	m.T.Helper()
	result, err := m.plan(r, name, args).Run(testkit.Quick())
	require.NoError(m.T, err)
	return result
}

func TestOmittedArgumentsComeFromThePolicy(t *testing.T) {
	for _, registry := range []procedures.Registry{procedures.Builtin(), procedures.Commands()} {
		m := withSnapshots(t, procedures.Policy{
			Retention: &procedures.Retention{Age: 90 * day, RetainLast: 2},
			Sweep:     &procedures.Sweep{Age: 30 * day, TrashDays: 90},
		})
		orphan := m.Litter(m.Metadata().Location(), "orphan")
		m.env.Now = time.Now().Add(20 * day)
		m.callWith(registry, "expire_snapshots", procedures.Args{})
		m.callWith(registry, "remove_orphan_files", procedures.Args{})
		require.Len(t, m.Metadata().Snapshots(), 3)
		require.FileExists(t, orphan)

		m.env.Now = time.Now().Add(91 * day)
		m.callWith(registry, "expire_snapshots", procedures.Args{})
		require.Len(t, m.Metadata().Snapshots(), 2)
		require.Contains(t, m.callWith(registry, "remove_orphan_files", procedures.Args{}).Message, "to the trash for 90 days")
	}
}

func TestSnapshotIDsExpireAlone(t *testing.T) {
	m := withSnapshots(t, procedures.Policy{})
	m.env.Now = time.Now().Add(100 * day)
	before := m.Metadata().Snapshots()
	m.callWith(procedures.Builtin(), "expire_snapshots", procedures.Args{"snapshot_ids": []int64{}})
	require.Len(t, m.Metadata().Snapshots(), 3)

	m.callWith(procedures.Builtin(), "expire_snapshots", procedures.Args{"snapshot_ids": []int64{before[1].SnapshotID}})
	require.Equal(t, []table.Snapshot{before[0], before[2]}, m.Metadata().Snapshots())
}

func TestEveryExpiryKeepsAWritersLastCommit(t *testing.T) {
	for _, key := range []string{"flink.max-committed-checkpoint-id", "spark.sql.streaming.queryId", "kafka.connect.offsets.control.group"} {
		m := withSnapshots(t, procedures.Policy{})
		marked, err := m.Load().WithSummary(map[string]string{key: "9"}).PlanManifests(t.Context(), 0, nil)
		require.NoError(t, err)
		require.NoError(t, marked.Run(t.Context()))
		m.Insert("d", 3)
		m.Insert("e", 4)

		m.env.Now = time.Now().Add(6 * day)
		m.call("maintain")
		require.Len(t, m.Metadata().Snapshots(), 3, key)
		m.env.Now = time.Now()
		require.Contains(t, m.callWith(procedures.Builtin(), "expire_snapshots", testkit.AllHistory()).Message, "keeping 2 more snapshots")

		args := testkit.AllHistory()
		args["ignore_writers"] = true
		m.callWith(procedures.Builtin(), "expire_snapshots", args)
		require.Len(t, m.Metadata().Snapshots(), 1)
	}
}

func TestAthenasRetentionWinsWhereItKeepsMore(t *testing.T) {
	for key, value := range map[string]string{"vacuum_min_snapshots_to_keep": "100", "vacuum_max_snapshot_age_seconds": "8640000"} {
		for _, policy := range []procedures.Policy{{}, {Retention: &procedures.Retention{RetainLast: 1}}} {
			m := withSnapshots(t, policy)
			m.Set(key, value)
			m.env.Now = time.Now().Add(50 * day)
			m.call("expire_snapshots")
			m.call("maintain")
			require.Len(t, m.Metadata().Snapshots(), 3, key)
		}
	}
}

func TestExpiryWaitsOnlyForReadersOfExpiredSnapshots(t *testing.T) {
	m := withSnapshots(t, procedures.Policy{})
	current, err := m.Catalog.Table(t.Context(), m.Name)
	require.NoError(t, err)
	defer current.Pin()()
	m.env.Observe = func(e procedures.Event) { require.NotEqual(t, "wait for queries", e.Phase) }
	require.Contains(t, m.callWith(procedures.Builtin(), "expire_snapshots", testkit.AllHistory()).Message, "Expired 2 snapshots")
}
