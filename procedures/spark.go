package procedures

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// Spark is a cluster that takes the rewrites that are too large for one machine.
type Spark interface {
	// String names the cluster, and holds no secret.
	String() string
	// Catalog returns the cluster's name for our catalog, or "" if it is the same.
	Catalog() string
	// Open returns the session of a job, or with no job a new one. It first stops
	// whatever an earlier worker on that job left running.
	Open(ctx context.Context, job string) (SparkSession, error)
}

// A SparkSession runs Spark SQL, one statement at a time.
type SparkSession interface {
	// Set changes settings of the session.
	Set(ctx context.Context, settings map[string]string) error
	// Query runs a statement and returns its rows as text. If ctx ends, it stops the
	// statement and waits for that. After an error the statement is over, unless
	// the error is storage.ErrUnknownOutcome.
	Query(ctx context.Context, sql string) ([][]string, error)
	// Close frees what the cluster holds for the session.
	Close(ctx context.Context)
}

// offloadToSpark gives Spark what it can take of a large plan. The caller sets the
// fields of job that the plan does not have: Gone, Options and Tuning.
func (p *rewritePlan) offloadToSpark(job offload.Job) error {
	if p.env.Spark == nil {
		return nil
	}
	limit, err := setting.Int(p.props, plan.SparkAbove, plan.DefaultSparkAbove, 0)
	if err != nil {
		return err
	}
	var inputBytes int64
	for _, g := range p.groups {
		if offload.Rewrites(g) {
			inputBytes += g.Bytes()
		}
	}
	if inputBytes <= limit {
		return nil
	}

	route, err := offload.Job{
		Catalog:   cmp.Or(p.env.Spark.Catalog(), p.env.Catalog.Name()),
		Table:     p.table,
		Snapshot:  p.snapshot,
		Selection: p.selection,
		Groups:    p.groups,
		Write:     p.output,
		Gone:      job.Gone,
		Options:   job.Options,
		Tuning:    job.Tuning,
	}.Route()
	if err != nil {
		return err
	}
	p.onSpark = route.Call
	p.explainRoute(route)
	return nil
}

// explainRoute adds to each group's reason where it will run, and warns of what stays on this machine.
func (p *rewritePlan) explainRoute(route offload.Route) {
	// Whoever planned the groups may still be using them.
	p.groups = slices.Clone(p.groups)
	keptLocal := map[string]int{} // data files, by reason
	for i, g := range p.groups {
		if why := route.Local[i]; why != nil {
			p.groups[i].Reason += "; not on Spark, since " + why.Error()
			keptLocal[why.Error()] += len(g.DataFiles)
		} else if offload.Rewrites(g) {
			p.groups[i].Reason += fmt.Sprintf("; on Spark at %s, with no carry-over or checksum", p.env.Spark)
		}
	}

	if route.Call != nil && p.rate > 0 {
		p.notes = append(p.notes, plan.MaxRate+" does not apply to the work on Spark")
	}
	for _, why := range slices.Sorted(maps.Keys(keptLocal)) {
		p.notes = append(p.notes, offload.KeptLocal(keptLocal[why], why))
	}
}

// runWithSpark does the work of some groups, of which Spark takes a part.
func (r *run) runWithSpark(ctx context.Context, groups []plan.Group) error {
	job := r.env.Job
	if job != "" {
		// Other deployments may share the cluster, and have jobs of the same id.
		job += "/" + r.table.Metadata().TableUUID().String()
	}
	session, err := r.env.Spark.Open(ctx, job)
	if err != nil {
		return err
	}
	defer session.Close(context.WithoutCancel(ctx))
	return r.onSpark.Run(ctx, sparkHost{run: r}, session, r.env.Spark.String(), groups)
}

// A sparkHost is a run as offload.Host, so that Spark's work ends up in the same report.
type sparkHost struct{ run *run }

func (h sparkHost) LoadTable(ctx context.Context) (*storage.Table, error) {
	return h.run.env.load(ctx, h.run.table.Name())
}

func (h sparkHost) RunLocally(ctx context.Context, groups []plan.Group) error {
	return h.run.runLocally(ctx, groups)
}

func (h sparkHost) CallingSpark() {
	h.run.executor = "spark " + h.run.env.Spark.String()
	h.run.meter.count("write on Spark", 0)
}

func (h sparkHost) SparkCommitted(c storage.Committed) {
	h.run.dataFilesBySpark = c.RemovedDataFiles.Files
	h.run.addCommit(c)
	h.run.meter.observe(progress.Commit, 1, 1)
}

func (h sparkHost) Committed(c storage.Committed) { h.run.addCommit(c) }

func (h sparkHost) LeaveOut(g plan.Group, why error) { h.run.leaveOut(g, why) }

func (h sparkHost) Warn(warning string) { h.run.warnings = append(h.run.warnings, warning) }
