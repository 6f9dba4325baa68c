package safety

import (
	"context"
	"errors"
	"maps"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

func TestWritersNeverFailARewrite(t *testing.T) {
	eachRewrite(t, func(t *testing.T, version int, rewrite planner) {
		tbl := fragmented(t, version)
		var overtaken []testkit.Row
		r, err := rewrite.run(testkit.Racing(
			func() { tbl.Insert("a", 11, 12) },
			func() { tbl.DeleteKeys(nil, 3, 11) },
			func() { tbl.Delete(4) },
			func() { tbl.Delete(9) },
			func() {
				require.NoError(t, testkit.Change(testkit.Quick(), tbl.Load(), nil, setVal(5, 50)))
				overtaken = tbl.Rows()
			},
		), tbl)
		require.NoError(t, err)
		require.Empty(t, r.Warnings)
		require.Positive(t, r.Replaced)
		tbl.RequireIDs(5, 8, 10, 12)
		require.Equal(t, overtaken, tbl.Rows())
		require.Empty(t, tbl.Strays(), "five conflicts in a row leave no stray file")
	})
}

func setVal(id, val int64) testkit.Edit {
	return func(r testkit.Row) (testkit.Row, bool) {
		next := maps.Clone(r)
		next[testkit.ValField] = val
		return next, r.ID() == id
	}
}

func TestCarryOverRewritesNoData(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := fragmented(t, version)
		var written []string
		r, err := tbl.TryCompact(testkit.Racing(func() {
			written = tbl.OnDisk()
			tbl.Delete(4, 10)
		}), "full", "")
		require.NoError(t, err)
		require.Contains(t, r.Message, "carried over the deletes of 2 rows")
		tbl.RequireIDs(3, 5, 8, 9)
		tbl.RequireFiles(1, 1)
		require.Contains(t, written, tbl.DataFileOf(3).Path)
		for _, e := range entries(t, tbl, iceberg.EntryStatusADDED) {
			if e.DataFile().ContentType() == iceberg.EntryContentPosDeletes {
				require.Equal(t, tbl.Metadata().CurrentSnapshot().SequenceNumber, e.SequenceNum())
			}
		}
	})
}

func TestCarryOverAcrossOutputsAndPartitions(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := testkit.New(t).Create("t", version)
		tbl.Insert("a", span(1, 6000)...)
		tbl.Insert("b", span(6001, 12000)...)
		tbl.Delete(1, 2, 3000, 6001)
		tbl.Repartition(iceberg.PartitionField{SourceIDs: []int{testkit.IDField}, FieldID: 1000, Name: "b", Transform: iceberg.BucketTransform{NumBuckets: 3}})
		var overtaken []testkit.Row
		r, err := tbl.TryCall(testkit.Racing(func() {
			tbl.Delete(3, 2999, 3001, 5999, 6000, 6002, 9000, 11999, 12000)
			overtaken = tbl.Rows()
		}), "rewrite_data_files", testkit.Options("rewrite-all", "true", "target-file-size-bytes", "8000"))
		require.NoError(t, err)
		require.Greater(t, r.Rows[0][1], int32(3), "several outputs in a partition")
		require.Equal(t, overtaken, tbl.Rows())
	})
}

func TestRewriteSeesDeletesThatAMinorConverted(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := fragmented(t, version)
		plan, err := tbl.PlanTier(testkit.Quick(), "full", "")
		require.NoError(t, err)
		tbl.DeleteKeys(nil, 3)
		tbl.Compact("minor", "")
		r, err := plan.Run(testkit.Quick())
		require.NoError(t, err)
		require.Empty(t, r.Warnings)
		tbl.RequireIDs(4, 5, 8, 9, 10)
		tbl.RequireFiles(1, 1)
	})
}

func TestGroupWhoseInputsAreGoneIsDropped(t *testing.T) {
	rivals := map[string]func(tbl *testkit.Table, beforeA int64){
		"compaction": func(tbl *testkit.Table, _ int64) { tbl.Compact("full", "part = 'a'") },
		"rollback":   func(tbl *testkit.Table, beforeA int64) { tbl.Branch("main", beforeA) },
		"overwrite": func(tbl *testkit.Table, _ int64) {
			tbl.Transact(func(tx *table.Transaction) error {
				return tx.Delete(context.Background(), iceberg.EqualTo(iceberg.Reference("part"), "a"), nil)
			})
		},
	}
	for name, rival := range rivals {
		t.Run(name, func(t *testing.T) {
			tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
			tbl.Insert("b", 1)
			tbl.Insert("b", 2)
			beforeA := tbl.Head()
			tbl.Insert("a", 3)
			tbl.Insert("a", 4)
			plan, err := binpack(testkit.Quick(), tbl)
			require.NoError(t, err)
			rival(tbl, beforeA)
			want := tbl.Rows()

			r, err := plan.Run(testkit.Quick())
			require.NoError(t, err)
			require.Equal(t, want, tbl.Rows())
			require.Equal(t, []any{int32(2), int32(1)}, r.Rows[0][:2])
			require.Equal(t, int32(2), r.Rows[0][3], "failed_data_files_count")
			require.Contains(t, r.Message, "left out 1 group")
			require.Len(t, r.Warnings, 1)
			require.Contains(t, r.Warnings[0], "part=a")
			require.Empty(t, tbl.Strays())
		})
	}
}

// This covers the hazard H8 of safety.md.
func TestRollbackDiscardsNoCommitThatItDidNotSee(t *testing.T) {
	tbl := fragmented(t, 2)
	_, err := tbl.TryCall(testkit.Racing(func() { tbl.Insert("a", 11) }), "rollback_to_snapshot", procedures.Args{"snapshot_id": snapshotIDs(tbl)[0]})
	require.ErrorIs(t, err, storage.ErrConflict)
	tbl.RequireIDs(3, 4, 5, 8, 9, 10, 11)
}

func TestRolledBackDeleteIsNotBakedIn(t *testing.T) {
	eachRewrite(t, func(t *testing.T, version int, rewrite planner) {
		tbl := fragmented(t, version)
		before := tbl.Head()
		tbl.Delete(3, 8)
		r, err := rewrite.run(testkit.Racing(func() { tbl.Branch("main", before) }), tbl)
		require.NoError(t, err)
		require.Contains(t, r.Message, "Nothing was committed")
		require.Contains(t, r.Warnings[0], "rolled back")
		tbl.RequireIDs(3, 4, 5, 8, 9, 10)
		require.Empty(t, tbl.Strays())
	})
}

func TestEqualityDeleteRejectsAGroupThatMovesRows(t *testing.T) {
	for name, move := range map[string]func(*testkit.Table) planner{
		"new sequence number": func(*testkit.Table) planner {
			return call("rewrite_data_files", testkit.Options("rewrite-all", "true", "use-starting-sequence-number", "false"))
		},
		"new spec": func(tbl *testkit.Table) planner {
			tbl.Repartition()
			return binpack
		},
	} {
		t.Run(name, func(t *testing.T) {
			tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
			tbl.Insert("a", 1, 2)
			tbl.Insert("a", 3)
			r, err := move(tbl).run(testkit.Racing(func() { tbl.DeleteKeys(tbl.DataFileOf(1), 1) }), tbl)
			require.NoError(t, err)
			require.Equal(t, int32(2), r.Rows[0][3])
			tbl.RequireIDs(2, 3)
		})
	}
}

func TestDeleteLandsWhileDanglingDeletesAreRemoved(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1, 2, 3)
	tbl.DeleteKeys(nil, 100)
	tbl.RequireFiles(1, 1)
	r, err := tbl.TryCompact(testkit.Racing(func() { tbl.Delete(1) }, func() { tbl.DeleteKeys(nil, 2) }), "full", "")
	require.NoError(t, err)
	require.EqualValues(t, 1, r.Replaced)
	tbl.RequireIDs(3)
	tbl.RequireFiles(1, 2)
}

// This covers the hazard H6 of safety.md.
func TestDeleteDoesNotMissRowsThatACompactionMoved(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := fragmented(t, version)
		err := testkit.Change(testkit.Racing(func() { tbl.Compact("full", "") }), tbl.Load(), nil, testkit.Without(3))
		require.ErrorIs(t, err, storage.ErrConflict)
		tbl.RequireIDs(3, 4, 5, 8, 9, 10)
		require.Empty(t, tbl.Strays())
	})
}

// This covers the hazard H7 of safety.md.
func TestRacingRowChanges(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := fragmented(t, version)
		stale := func() *storage.Table {
			loaded, err := tbl.Catalog.Table(t.Context(), tbl.Name)
			require.NoError(t, err)
			return loaded
		}
		update := func() { require.NoError(t, testkit.Change(testkit.Quick(), tbl.Load(), nil, setVal(3, 30))) }
		require.ErrorIs(t, testkit.Change(testkit.Racing(update), stale(), nil, setVal(3, 31)), storage.ErrConflict)
		require.ErrorIs(t, testkit.Change(testkit.Racing(func() { tbl.DeleteKeys(nil, 4) }), stale(), nil, setVal(4, 40)), storage.ErrConflict)
		tbl.RequireIDs(3, 5, 8, 9, 10)

		require.NoError(t, testkit.Change(testkit.Racing(func() { tbl.Delete(8) }), stale(), nil, testkit.Without(9)))
		tbl.RequireIDs(3, 5, 10)
	})
}

// This covers the hazard H9 of safety.md.
func TestConcurrentAppendsAllCommit(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	catalogs := []*storage.Catalog{tbl.Catalog, tbl.Rival, tbl.Open(), tbl.Open()}
	errs := make([]error, 28)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			loaded, err := catalogs[i%len(catalogs)].Table(t.Context(), tbl.Name)
			errs[i] = err
			if err == nil {
				errs[i] = testkit.Change(testkit.Quick(), loaded, []testkit.Row{{testkit.IDField: int64(i)}}, nil)
			}
		})
	}
	wg.Wait()
	require.NoError(t, errors.Join(errs...))
	tbl.RequireIDs(span(0, 27)...)
}

var errInjected = errors.New("injected fault")

// This covers the hazard H9 of safety.md.
func TestLostReply(t *testing.T) {
	// lose applies the swap and loses its reply. With blind, nothing can be read afterwards.
	lose := func(applied, blind bool) context.Context {
		lost := false
		return intercept.With(t.Context(), func(op intercept.Op, _ string, do func() error) error {
			switch {
			case op == intercept.Swap:
				lost = true
				if applied {
					require.NoError(t, do())
				}
				return errInjected
			case op == intercept.Remove && (blind || !applied):
				t.Error("a file was deleted after an unknown outcome")
			case op == intercept.Load && lost && blind:
				return errInjected
			}
			return do()
		})
	}
	for name, op := range map[string]planner{"compact": tier("full"), "expire": call("expire_snapshots", testkit.AllHistory())} {
		t.Run(name, func(t *testing.T) {
			for _, c := range []struct{ applied, blind bool }{{true, false}, {true, true}, {false, false}} {
				tbl := fragmented(t, 2)
				before := tbl.Metadata()
				_, err := op.run(lose(c.applied, c.blind), tbl)
				if c.applied && !c.blind {
					require.NoError(t, err, "a look at the table settles the outcome")
				} else {
					require.ErrorIs(t, err, storage.ErrUnknownOutcome)
				}
				require.Equal(t, c.applied, !before.Equals(tbl.Metadata()))
				tbl.RequireIDs(3, 4, 5, 8, 9, 10)
			}
		})
	}
}

func TestGivingUpLeavesNothing(t *testing.T) {
	tbl := fragmented(t, 2)
	tbl.Set("sinter.maintenance.commit-retries", "4")
	next := int64(10)
	_, err := tbl.TryCompact(testkit.Before(intercept.Swap, func(string) error {
		next++
		tbl.Insert("a", next)
		return nil
	}), "full", "")
	require.ErrorIs(t, err, storage.ErrConflict)
	require.ErrorContains(t, err, "5 times in a row")
	require.ErrorContains(t, err, "raise sinter.maintenance.commit-retries")
	tbl.RequireIDs(3, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15)
	require.Empty(t, tbl.Strays())
}

func TestOnlyWritersFollowTheRetryProperties(t *testing.T) {
	impatient := func() (*testkit.Table, context.Context) {
		tbl := fragmented(t, 2)
		tbl.Set("commit.retry.num-retries", "1")
		tbl.Set("commit.retry.total-timeout-ms", "0")
		return tbl, testkit.Racing(
			func() { tbl.Insert("a", 11) },
			func() { tbl.Insert("a", 12) },
			func() { tbl.Insert("a", 13) },
		)
	}
	maintenance := map[string]planner{
		"compact":   tier("full"),
		"manifests": call("rewrite_manifests", nil),
		"expire":    call("expire_snapshots", testkit.AllHistory()),
	}
	for name, op := range maintenance {
		tbl, racing := impatient()
		_, err := op.run(racing, tbl)
		require.NoError(t, err, name)
		tbl.RequireIDs(3, 4, 5, 8, 9, 10, 11, 12, 13)
	}

	tbl, racing := impatient()
	own, err := tbl.Catalog.Table(t.Context(), tbl.Name) // Load would give the rival's, which takes turns with itself.
	require.NoError(t, err)
	err = testkit.Change(racing, own, []testkit.Row{{testkit.IDField: int64(99), testkit.PartField: "a"}}, nil)
	require.ErrorIs(t, err, storage.ErrConflict)
	require.ErrorContains(t, err, "raise commit.retry.num-retries")
	tbl.RequireIDs(3, 4, 5, 8, 9, 10, 11)
}

func TestRecreatedTableTakesNoCommit(t *testing.T) {
	tbl := fragmented(t, 2)
	_, err := tbl.TryCompact(testkit.Racing(func() {
		require.NoError(t, tbl.Rival.DropTable(t.Context(), tbl.Name))
		tbl.Create("t", 2).Insert("a", 100)
	}), "full", "")
	require.ErrorIs(t, err, storage.ErrConflict)
	tbl.RequireIDs(100)
}
