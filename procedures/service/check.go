package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// Check looks once at every table that a policy covers, and queues the work that
// is due. Run calls it at each check interval. It reads no file of a table that
// has not changed, and a table that cannot be read does not make it fail.
func (s *Service) Check(ctx context.Context) error {
	c := &check{Service: s, started: s.now()}
	scope, err := s.catalogScope(ctx)
	if err != nil || !scope.Rules.Reach(policy.Target{}, policy.Activities()...) {
		return err
	}
	err = c.run(ctx, scope)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(err, s.queue.RecordCheck(ctx, c.started, c.report.String(), err))
}

// A check is one call of Check.
type check struct {
	*Service
	started time.Time
	report  checkReport
}

func (c *check) run(ctx context.Context, scope policy.Scope) error {
	// A job writes its table's record before it ends, so the records are read second.
	busy, err := c.queue.Busy(ctx)
	if err != nil {
		return err
	}
	records, err := c.store().Records(ctx)
	if err != nil {
		return err
	}
	tables, changes, err := c.covered(ctx, scope, records)
	if err != nil {
		return err
	}
	covered := len(tables)
	tables = slices.DeleteFunc(tables, func(t subject) bool { return busy[t.name] })
	c.report.tables[standingBusy] = covered - len(tables)
	read := make([]bool, len(tables))
	if err := inParallel(ctx, len(tables), func(i int) { read[i] = c.refresh(ctx, tables[i]) }); err != nil {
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
	tuning, err := c.tune(scope.Global)
	if err != nil {
		return err
	}
	return c.enqueue(ctx, tables, tuning.lane())
}

// covered lists the tables that a policy may cover. gone has a nil record for
// each table that no longer exists.
func (c *check) covered(ctx context.Context, scope policy.Scope, records policy.Records) (tables []subject, gone policy.Records, _ error) {
	databases, err := c.catalog.Namespaces(ctx)
	if err != nil {
		return nil, nil, err
	}
	gone = policy.Records{}
	for name := range records {
		gone[name] = nil
	}
	unlisted := map[string]bool{}
	for _, database := range databases {
		unlisted[database] = true
		if !scope.Rules.Reach(policy.Target{Namespace: database}, policy.Activities()...) {
			continue
		}
		listed, err := c.subjects(ctx, scope, records, database)
		if err != nil {
			c.report.problems = append(c.report.problems, fmt.Sprintf("database %s cannot be listed: %v", database, err))
			continue
		}
		unlisted[database] = false
		for _, t := range listed {
			delete(gone, t.name)
			if scope.Rules.Reach(policy.Target(t.name), policy.Activities()...) {
				tables = append(tables, t)
			}
		}
	}
	maps.DeleteFunc(gone, func(name storage.Name, _ *policy.Record) bool { return unlisted[name.Namespace] })
	return tables, gone, nil
}

// refresh brings a table's record up to date, and reports whether that took reading the table.
func (c *check) refresh(ctx context.Context, t subject) bool {
	r := t.record
	settings := t.scope.For(t.name, r.UUID).Fingerprint()
	if r.Version == t.version && r.Settings == settings && (!r.Outdated(c.started) || r.Waits(procedures.KindCheck, c.started) || !c.mayWork(r)) {
		return false
	}
	r.Version = t.version
	r.Settings = settings
	r.Findings = nil
	switch err := c.assess(ctx, t); {
	case err == nil:
		delete(r.Troubles, procedures.KindCheck)
	case ctx.Err() == nil && !absent(err) && r.Paused == "":
		r.Window = ""
		r.Failed(procedures.KindCheck, err, c.started)
		c.log.WarnContext(ctx, "cannot check a table", "table", t.name.String(), "error", err)
	}
	return true
}

// mayWork reports whether a table is neither paused nor outside its window.
func (c *check) mayWork(r *policy.Record) bool {
	open, err := plan.InWindow(r.Window, c.started)
	return r.Paused == "" && (open || err != nil) // Assessing the table reports the error.
}

func (c *check) assess(ctx context.Context, t subject) (err error) {
	defer fault.Recover(&err)
	table, err := c.catalog.Table(ctx, t.name)
	if err != nil {
		return err
	}
	r := t.record
	r.Identify(identity(table))
	effective := t.scope.For(t.name, r.UUID)
	r.Version = table.Version()
	r.Settings = effective.Fingerprint()
	if r.Window, err = t.scope.Window(table.Metadata().Properties()); err != nil || !c.mayWork(r) {
		return err
	}
	if !effective.On(policy.Compaction) && !effective.On(policy.Expiration) {
		r.Found(policy.Findings{}, c.started)
		return nil
	}
	health, err := procedures.Assess(ctx, following(procedures.Env{Catalog: c.catalog, Now: c.started}, effective), table)
	if err != nil {
		return err
	}
	found := policy.Findings{Due: health.Due, Snapshots: health.Snapshots, Expiring: health.Expiring, NextExpiry: health.NextExpiry, Waiting: health.Waiting != ""}
	r.Found(found, c.started)
	return nil
}

// enqueue adds the work of the worst table first. Jobs start in the order added,
// and a table gets no more until its own have run, so none starves.
func (c *check) enqueue(ctx context.Context, tables []subject, lane queue.Role) error {
	type need struct {
		table  storage.Name
		work   []procedures.Due
		weight float64
	}
	var needs []need
	for _, t := range tables {
		n := need{table: t.name, work: c.ready(t)}
		for _, w := range n.work {
			n.weight += w.Weight
		}
		needs = append(needs, n)
	}
	slices.SortStableFunc(needs, func(a, b need) int { return cmp.Compare(b.weight, a.weight) })
	for _, n := range needs {
		for _, w := range n.work {
			id, err := c.queue.Add(ctx, queue.Job{Table: n.table, Kind: w.Kind, Reason: w.Reason, Automatic: true, Lane: lane})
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

// ready returns the work that a table can have now, and reports where the table stands.
func (c *check) ready(t subject) []procedures.Due {
	r := t.record
	effective := t.scope.For(t.name, r.UUID)
	due := r.Due(effective.On, c.started)
	ready := slices.DeleteFunc(slices.Clone(due), func(w procedures.Due) bool { return r.Waits(w.Kind, c.started) })
	if hold := r.Hold(c.started, policy.Activities()...); hold != "" {
		c.report.problems = append(c.report.problems, t.name.String()+" is "+hold)
	}
	for _, a := range policy.Activities() {
		if effective.Decisions[a].Suspended && r.Findings != nil {
			c.report.problems = append(c.report.problems, fmt.Sprintf("%s of %s is suspended (see sinter.policies)", a, t.name))
		}
	}
	switch {
	case r.Paused != "":
		c.report.tables[standingPaused]++
	case !c.mayWork(r):
		c.report.tables[standingClosed]++
	case len(ready) > 0:
		c.report.tables[standingQueued]++
		return ready
	case len(due) > 0 || r.Findings == nil:
		c.report.tables[standingFailing]++
	case r.Findings.Waiting:
		c.report.tables[standingWaiting]++
	default:
		c.report.tables[standingFine]++
	}
	return nil
}
