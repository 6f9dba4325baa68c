package offload

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A router looks for the call that takes the most of a job.
type router struct {
	Job
	speller
	scan
	groups []plan.Group // the candidates
}

func (j Job) newRouter(candidates []int) (*router, error) {
	r := &router{Job: j, speller: newSpeller(j.Catalog, j.Table)}
	for _, i := range candidates {
		r.groups = append(r.groups, j.Groups[i])
	}
	var err error
	r.scan, err = newScan(j.Snapshot, j.Selection.Where, j.Gone)
	return r, err
}

func inexpressible(err error) error { return fmt.Errorf("its procedure cannot take %w", err) }

// best returns the call, if any, and why partitions are not in it. Its error says why none can be.
func (r *router) best() (best *Call, why map[storage.Partition]error, err error) {
	if err := r.obstacle(); err != nil {
		return nil, nil, err
	}
	where := always
	order := ""
	if r.Selection.Where != nil {
		where, err = r.condition(r.Selection.Where)
	}
	if err == nil && r.groups[0].Action == plan.Rewrite {
		order, err = r.order(r.Write.Order)
	}
	if err != nil {
		return nil, nil, inexpressible(err)
	}
	why = map[storage.Partition]error{}
	most := int64(-1)
	for _, options := range r.attempts(r.groups, r.dataFiles) {
		call := r.fit(options, where, why)
		if bytes := r.bytesOf(call); call != nil && bytes > most {
			best = call
			most = bytes
		}
	}
	if best != nil {
		best.SQL = r.statement(best, order)
	}
	return best, why, nil
}

func (r *router) bytesOf(call *Call) (n int64) {
	for _, g := range r.groups {
		if call != nil && call.Takes(g) {
			n += g.Bytes()
		}
	}
	return n
}

// fit returns the call that takes the partitions where the options pick what was
// planned and nothing else, or nil. It notes in why what else keeps one out.
func (r *router) fit(options plan.Options, where condition, why map[storage.Partition]error) *Call {
	exact, strays := r.compare(options)
	call := &Call{catalog: r.Catalog, partitions: map[storage.Partition]bool{}, options: options, where: where, planned: r.Table}
	narrows := strays || len(r.Selection.Partition) > 0
	var conditions []condition
	for _, dataFile := range exact {
		c, err := r.partition(r.Table.Metadata().PartitionSpec(), dataFile.PartitionValues())
		if err != nil && narrows {
			why[dataFile.Partition] = inexpressible(err)
			continue
		}
		call.partitions[dataFile.Partition] = true
		conditions = append(conditions, c)
	}
	if len(conditions) == 0 {
		return nil
	}
	if narrows {
		call.where = where.and(balanced(conditions, condition.or))
	}
	if left, err := r.olderLeft(call.where.expr); err != nil || len(options.SparkPicks(left, r.deleteFiles)) > 0 {
		for partition := range call.partitions {
			why[partition] = cmp.Or(err, errTakesOld)
		}
		return nil
	}
	return call
}

// compare returns a base of each partition where the options pick what was
// planned, and whether they pick anything elsewhere.
func (r *router) compare(options plan.Options) (exact []*storage.File, strays bool) {
	planned := map[storage.Partition][]*storage.File{}
	groups := map[storage.Partition]int{}
	for _, g := range r.groups {
		partition := g.DataFiles[0].Partition
		planned[partition] = append(planned[partition], g.DataFiles...)
		groups[partition]++
	}
	partitions := map[storage.Partition][]*storage.File{}
	older := []*storage.File{}
	for _, f := range r.dataFiles {
		if r.older(f) {
			older = append(older, f)
		} else {
			partitions[f.Partition] = append(partitions[f.Partition], f)
		}
	}
	for partition, files := range partitions {
		picks := options.SparkPicks(files, r.deleteFiles)
		if len(picks) > 0 && sameFiles(picks, planned[partition]) && r.keepsMeaning(options, picks, groups[partition]) {
			exact = append(exact, picks[0])
		} else if len(picks) > 0 {
			strays = true
		}
	}
	slices.SortFunc(exact, func(a, b *storage.File) int { return cmp.Compare(a.Partition.Name, b.Partition.Name) })
	return exact, strays || len(older) > 0
}

// keepsMeaning reports whether Spark does to the right files of a partition what a
// full would. It would mix size classes, and it may not cut a file to fill an output.
func (r *router) keepsMeaning(options plan.Options, picks []*storage.File, groups int) bool {
	if r.Options != nil || r.groups[0].Action != plan.Rewrite {
		return true
	}
	if options.Min >= r.groups[0].TargetSize {
		return false // Only optimize merges files so large, and Spark's least size must be below its target.
	}
	merges := len(r.Write.Order.Fields) > 0
	for i := 1; i < len(picks); i++ {
		merges = merges || picks[i-1].Size+picks[i].Size <= options.Target
	}
	return groups == 1 && merges
}

// olderLeft foresees the bases under older specs that may match a filter, once
// this machine has done its part.
func (r *router) olderLeft(filter iceberg.BooleanExpression) ([]*storage.File, error) {
	s, err := newScan(r.Snapshot, filter, r.Gone)
	older := slices.DeleteFunc(s.dataFiles, func(f *storage.File) bool { return !r.older(f) })
	left := setOf(older)
	var outputs []*storage.File
	for _, g := range r.Groups {
		if g.Action != plan.Rewrite && g.Action != plan.RewriteEach || !slices.ContainsFunc(g.DataFiles, func(f *storage.File) bool { return left[f] }) {
			continue
		}
		for _, dataFile := range g.DataFiles {
			delete(left, dataFile)
		}
		if r.Options == nil { // A tier's outputs stay under their spec.
			outputs = append(outputs, slices.Repeat([]*storage.File{{Size: g.Bytes() / int64(max(g.Outputs, 1)), Partition: storage.Partition{Spec: -1}}}, g.Outputs)...)
		}
	}
	return append(slices.DeleteFunc(older, func(f *storage.File) bool { return !left[f] }), outputs...), err
}
