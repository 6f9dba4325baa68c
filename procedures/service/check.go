package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/procedures/service/internal/queue"
	"github.com/sinter/sinter/storage"
)

// checkTables looks once at every table that a policy covers, and queues the work that
// is due. Run calls it at each check interval. It reads no file of a table that has
// not changed, and a table that cannot be read does not make it fail.
func (s *Service) checkTables(ctx context.Context) error {
	c := &check{Service: s, started: s.now()}
	scope, err := s.catalogScope(ctx)
	if err != nil {
		return err
	}
	if !scope.Rules.MayBeOn(policy.Target{}, policy.Activities()...) {
		return nil
	}

	err = c.run(ctx, scope)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	recordErr := s.queue.RecordCheck(ctx, c.started, c.report.String(), err)
	return errors.Join(err, recordErr)
}

// A check is one call of checkTables.
type check struct {
	*Service
	started time.Time
	report  checkReport
}

func (c *check) run(ctx context.Context, scope policy.Scope) error {
	// A job writes its table's record before it ends. So if the records are read
	// second, that of a table which is not busy includes its last job's outcome.
	busy, err := c.queue.Busy(ctx)
	if err != nil {
		return err
	}
	records, err := c.store().Records(ctx)
	if err != nil {
		return err
	}

	tables, changes, err := c.coveredTables(ctx, scope, records)
	if err != nil {
		return err
	}
	covered := len(tables)
	tables = slices.DeleteFunc(tables, func(t listedTable) bool { return busy[t.name] })
	c.report.tables[tableBusy] = covered - len(tables)

	read := make([]bool, len(tables))
	err = inParallel(ctx, len(tables), func(i int) { read[i] = c.refresh(ctx, tables[i]) })
	if err != nil {
		return err
	}
	for i, t := range tables {
		changes[t.name] = t.record
		if read[i] {
			c.report.read++
		}
	}
	if _, err := c.store().Save(ctx, changes); err != nil {
		return err
	}

	tuning, err := c.parseTuning(scope.Global)
	if err != nil {
		return err
	}
	return c.enqueue(ctx, tables, tuning.lane())
}

// coveredTables lists the tables that a policy may cover. dropped has a nil record
// for each table that no longer exists, which Store.Save takes as a removal.
func (c *check) coveredTables(
	ctx context.Context, scope policy.Scope, records policy.Records,
) (tables []listedTable, dropped policy.Records, err error) {
	databases, err := c.catalog.Namespaces(ctx)
	if err != nil {
		return nil, nil, err
	}
	dropped = policy.Records{}
	for name := range records {
		dropped[name] = nil
	}

	unlisted := map[string]bool{}
	for _, database := range databases {
		if !scope.Rules.MayBeOn(policy.Target{Namespace: database}, policy.Activities()...) {
			unlisted[database] = true
			continue
		}
		listed, err := c.listTables(ctx, scope, records, database)
		if err != nil {
			c.report.addProblem("database %s cannot be listed: %v", database, err)
			unlisted[database] = true
			continue
		}
		for _, t := range listed {
			delete(dropped, t.name)
			if scope.Rules.MayBeOn(policy.Target(t.name), policy.Activities()...) {
				tables = append(tables, t)
			}
		}
	}

	// The tables of a database that was not listed may well exist.
	maps.DeleteFunc(dropped, func(name storage.Name, _ *policy.Record) bool { return unlisted[name.Namespace] })
	return tables, dropped, nil
}

// refresh brings a table's record up to date, and reports whether that took reading the table.
func (c *check) refresh(ctx context.Context, t listedTable) bool {
	r := t.record
	settings := c.fingerprint(t.scope.For(t.name, r.UUID))
	changed := r.Version != t.version || r.Settings != settings
	due := r.Outdated(c.started) && !r.BacksOff(procedures.KindCheck, c.started) && c.mayWork(r)
	if !changed && !due {
		return false
	}

	r.Version = t.version
	r.Settings = settings
	r.Findings = nil
	err := c.assess(ctx, t)
	switch {
	case err == nil:
		delete(r.Troubles, procedures.KindCheck)
	case ctx.Err() == nil && !isDropped(err) && r.Paused == "":
		if r.Findings == nil {
			r.Window = ""
		}
		r.Failed(procedures.KindCheck, err, c.started)
		c.log.WarnContext(ctx, "cannot check a table", "table", t.name.String(), "error", err)
	}
	return true
}

// fingerprint says all that a table's findings depend on beside the table. With a Spark, more work can be due.
func (c *check) fingerprint(e policy.Effective) string {
	if c.spark != nil {
		return e.Fingerprint() + " with Spark"
	}
	return e.Fingerprint()
}

// mayWork reports whether a table is neither paused nor outside its daily window.
// An invalid window counts as open, so that assessing the table reports the error.
func (c *check) mayWork(r *policy.Record) bool {
	if r.Paused != "" {
		return false
	}
	open, err := plan.InWindow(r.Window, c.started)
	return open || err != nil
}

// assess reads a table, and writes the work that it needs into its record.
func (c *check) assess(ctx context.Context, t listedTable) (err error) {
	defer fault.Recover(&err)
	table, err := c.catalog.Table(ctx, t.name)
	if err != nil {
		return err
	}

	r := t.record
	r.Identify(tableUUID(table))
	effective := t.scope.For(t.name, r.UUID)
	r.Version = table.Version()
	r.Settings = c.fingerprint(effective)
	r.Window, err = t.scope.Window(table.Metadata().Properties(), policy.Expiration)
	if err != nil {
		return err
	}
	if !c.mayWork(r) {
		return nil
	}
	if !effective.On(policy.Compaction) && !effective.On(policy.Expiration) {
		// Orphan removal goes by the clock alone, so no manifest need be read.
		r.Found(policy.Findings{}, c.started)
		return nil
	}

	env := procedures.Env{Catalog: c.catalog, Now: c.started, Summaries: c.summaries, Spark: c.spark}
	health, err := procedures.Assess(ctx, withPolicy(env, effective), table)
	// Work that was found in spite of an error goes ahead, unless the table may have to be rolled back.
	if errors.Is(err, storage.ErrDamaged) {
		return err
	}
	if _, badSetting := t.scope.Window(table.Metadata().Properties(), policy.Compaction); badSetting != nil {
		compacts := func(w procedures.Due) bool { return policy.ActivityOf(w.Kind) == policy.Compaction }
		health.Due = slices.DeleteFunc(health.Due, compacts)
		err = badSetting
	}
	r.Found(policy.Findings{
		Due:        health.Due,
		Snapshots:  health.Snapshots,
		Expiring:   health.Expiring,
		NextExpiry: health.NextExpiry,
		Waiting:    health.Waiting != "",
	}, c.started)
	return err
}

// enqueue adds the work of the worst table first. Jobs start in the order added,
// and a table gets no more until its own have run, so none starves.
func (c *check) enqueue(ctx context.Context, tables []listedTable, lane queue.Role) error {
	type need struct {
		table  storage.Name
		work   []procedures.Due
		weight float64
	}
	var needs []need
	for _, t := range tables {
		n := need{table: t.name, work: c.readyWork(t)}
		for _, w := range n.work {
			n.weight += w.Weight
		}
		needs = append(needs, n)
	}
	slices.SortStableFunc(needs, func(a, b need) int { return cmp.Compare(b.weight, a.weight) })

	for _, n := range needs {
		for _, w := range n.work {
			job := queue.Job{Table: n.table, Kind: w.Kind, Reason: w.Reason, Automatic: true, Lane: lane}
			id, err := c.queue.Add(ctx, job)
			if err != nil {
				return err
			}
			if id != 0 {
				c.report.jobs++
			}
		}
	}
	return nil
}

// readyWork returns the work that a table can have now, and adds the table to the report.
func (c *check) readyWork(t listedTable) []procedures.Due {
	r := t.record
	effective := t.scope.For(t.name, r.UUID)
	if hold := r.Hold(c.started, policy.Activities()...); hold != "" {
		c.report.addProblem("%s is %s", t.name, hold)
	}
	for _, a := range policy.Activities() {
		if effective.Decisions[a].Suspended && r.Findings != nil {
			c.report.addProblem("%s of %s is suspended (see sinter.policies)", a, t.name)
		}
	}

	due := r.Due(effective.On, c.started)
	var ready []procedures.Due
	for _, w := range due {
		if !r.BacksOff(w.Kind, c.started) {
			ready = append(ready, w)
		}
	}

	switch {
	case r.Paused != "":
		c.report.tables[tablePaused]++
	case !c.mayWork(r):
		c.report.tables[tableOutsideWindow]++
	case len(ready) > 0:
		c.report.tables[tableDue]++
		return ready
	case len(due) > 0 || r.Findings == nil || r.BacksOff(procedures.KindCheck, c.started):
		c.report.tables[tableBackingOff]++
	case r.Findings.Waiting:
		c.report.tables[tableAwaitingAudit]++
	default:
		c.report.tables[tableFine]++
	}
	return nil
}
