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

// Spark is a cluster that takes the rewrites that are too large for one machine, or that Sinter cannot do.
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

// jobOf returns the groups of a part as a job for routeToSpark.
func (p *rewritePlan) jobOf(files *partFiles, groups []plan.Group) offload.Job {
	job := p.sparkJob(files)
	job.Groups = groups
	job.Write = p.output
	return job
}

// routeToSpark gives Spark the groups of a job that need it and, if their work is large, any others that it can take.
func (s *selection) routeToSpark(files *partFiles, job offload.Job) (offload.Route, error) {
	if s.env.Spark == nil {
		return offload.Route{}, nil
	}
	limit, err := setting.Int(s.props, plan.SparkAbove, plan.DefaultSparkAbove, 0)
	if err != nil {
		return offload.Route{}, err
	}
	var inputBytes int64
	for _, g := range job.Groups {
		if offload.Rewrites(g) {
			inputBytes += g.Bytes()
		}
	}

	job.Large = inputBytes > limit
	job.Catalog = cmp.Or(s.env.Spark.Catalog(), s.env.Catalog.Name())
	job.Table = s.table
	job.Snapshot = files.snapshot
	job.Selection = s.files
	return job.Route()
}

// explainRoute adds to the reason of each of a part's groups where it will run.
func (p *rewritePlan) explainRoute(part *plannedPart, groups []plan.Group, route offload.Route) {
	part.usesSpark = route.Call != nil
	if part.usesSpark {
		part.takenAlong = route.Call.Extra
	}
	part.keptLocal = map[string]int{}
	for i, g := range groups {
		if why := route.Local[i]; why != nil {
			part.outlines[i].Reason += "; not on Spark, since " + why.Error()
			part.keptLocal[why.Error()] += len(g.DataFiles)
		} else if part.usesSpark && route.Call.Takes(g) {
			part.outlines[i].Reason += fmt.Sprintf("; on Spark at %s, with no carry-over or checksum", p.env.Spark)
		}
	}
}

func (p *rewritePlan) usesSpark() bool {
	return slices.ContainsFunc(p.parts, func(part *plannedPart) bool { return part.usesSpark })
}

// sparkNotes warns of what does not hold on Spark, and of large work that stays on this machine.
func (p *rewritePlan) sparkNotes() []string {
	var notes []string
	if p.usesSpark() && p.rate > 0 {
		notes = append(notes, plan.MaxRate+" does not apply to the work on Spark")
	}
	keptLocal := map[string]int{}
	var takenAlong storage.Tally
	for _, part := range p.parts {
		takenAlong = takenAlong.Plus(part.takenAlong)
		for why, dataFiles := range part.keptLocal {
			keptLocal[why] += dataFiles
		}
	}
	if takenAlong.Files > 0 {
		notes = append(notes, fmt.Sprintf(
			"Spark also rewrites %s (%s), which its options cannot tell from the planned ones",
			plan.Count(takenAlong.Files, "other data file"), plan.Bytes(takenAlong.Bytes)))
	}
	for _, why := range slices.Sorted(maps.Keys(keptLocal)) {
		notes = append(notes, offload.KeptLocal(keptLocal[why], why))
	}
	return notes
}

// runWithSpark does the work of some groups, of which Spark takes a part.
func (r *run) runWithSpark(ctx context.Context, s *storage.Snapshot, call *offload.Call, groups []plan.Group) error {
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
	if err := call.Run(ctx, sparkHost{run: r, snapshot: s}, session, r.env.Spark.String(), groups); err != nil {
		return err
	}
	r.warnings = append(r.warnings, handOnStatistics(ctx, r.env, r.table)...)
	return nil
}

// A sparkHost is a run as offload.Host, so that Spark's work ends up in the same report.
type sparkHost struct {
	run      *run
	snapshot *storage.Snapshot
}

func (h sparkHost) LoadTable(ctx context.Context) (*storage.Table, error) {
	return h.run.env.load(ctx, h.run.table.Name())
}

func (h sparkHost) RunLocally(ctx context.Context, groups []plan.Group) error {
	return h.run.runLocally(ctx, h.snapshot, groups)
}

func (h sparkHost) CallingSpark() {
	h.run.executor = "spark " + h.run.env.Spark.String()
	h.run.meter.count("write on Spark", 0)
}

func (h sparkHost) SparkCommitted(c storage.Committed) {
	h.run.dataFilesBySpark += c.RemovedDataFiles.Files
	if c.RemovedDataFiles.Files == 0 {
		h.run.deleteFilesBySpark += c.RemovedDeleteFiles.Files
	}
	h.run.addCommit(c)
	h.run.meter.observe(progress.Commit, 1, 1)
}

func (h sparkHost) Committed(c storage.Committed) { h.run.addCommit(c) }

func (h sparkHost) LeaveOut(g plan.Group, why error) { h.run.leaveOut(g, why) }

func (h sparkHost) Warn(warning string) { h.run.warnings = append(h.run.warnings, warning) }
