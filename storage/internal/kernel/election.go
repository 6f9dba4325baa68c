package kernel

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

const (
	// maxVoters is the most inputs whose footers are read to choose the shreddings of a job.
	maxVoters = 32
	// votersAtOnce is how many of those are open at a time.
	votersAtOnce = 8

	// A shredding is inferred from the first sampledRows of sampledInputs, or from sampledBytes of variants.
	sampledInputs = 4
	sampledRows   = 100
	sampledBytes  = 1 << 20
)

// ElectShreddings chooses the job's Shreddings, so that most of its bytes keep the form that they have. It reads
// nothing unless the schema has a variant.
func (j *Job) ElectShreddings(ctx context.Context) error {
	plain, err := outputLayout(j.Schema, &j.Options)
	if err != nil || len(plain.Variants) == 0 || j.Options.shred == "false" {
		return err
	}

	voters := chooseVoters(j.Inputs)
	g, polling := errgroup.WithContext(ctx)
	g.SetLimit(votersAtOnce)
	for _, v := range voters {
		g.Go(func() error { return v.poll(polling, plain) })
	}
	if err := g.Wait(); err != nil {
		return err
	}

	j.Shreddings = layout.Shreddings{}
	for _, n := range plain.Variants {
		var votes []layout.Vote
		for _, v := range voters {
			s, stored := v.shreddings[n.Field.ID]
			// If the table asks for shredding, plain inputs are only those of a writer that cannot shred.
			if stored && (s != nil || j.Options.shred != "true") {
				votes = append(votes, layout.Vote{Shredding: s, Bytes: v.bytes})
			}
		}
		if s := layout.Elect(votes); s != nil {
			j.Shreddings[n.Field.ID] = s
		}
	}
	if j.Options.shred == "true" && len(j.Shreddings) < len(plain.Variants) {
		return j.inferShreddings(ctx, plain, voters)
	}
	return nil
}

// inferShreddings gives the variants that no voter shreds a shredding that suits their first rows.
func (j *Job) inferShreddings(ctx context.Context, plain *layout.Layout, voters []*voter) error {
	// The largest stand for most, and are the least likely to be from before a column was added.
	slices.SortStableFunc(voters, func(a, b *voter) int { return cmp.Compare(b.bytes, a.bytes) })
	sample := variantSample{values: map[int][]variant.Value{}}
	for _, v := range voters[:min(len(voters), sampledInputs)] {
		if err := sample.addFile(ctx, *v.src, plain); err != nil {
			return err
		}
	}

	for id, values := range sample.values {
		if j.Shreddings[id] != nil {
			continue
		}
		s, err := layout.Infer(values)
		if err != nil {
			return err
		}
		if s != nil {
			j.Shreddings[id] = s
		}
	}
	return nil
}

// A variantSample collects some values of each variant field.
type variantSample struct {
	values map[int][]variant.Value // by field id
	bytes  int
}

func (s *variantSample) addFile(ctx context.Context, src Source, l *layout.Layout) (err error) {
	src.Deleted = nil // It may be called only once, and deleted rows will do as well.
	r, err := NewReader(ctx, src, l.Schema())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()

	for i := int64(0); i < min(src.Rows, sampledRows) && s.bytes < sampledBytes; i++ {
		row, _, err := r.Next(ctx)
		if err != nil {
			return err
		}
		s.add(l.Fields, row)
	}
	return nil
}

// add takes the variants out of values that belong to each of the fields in turn.
func (s *variantSample) add(fields []*layout.Node, values []any) {
	for i, value := range values {
		n := fields[i%len(fields)]
		switch v := value.(type) {
		case variant.Value:
			s.values[n.Field.ID] = append(s.values[n.Field.ID], v)
			s.bytes += len(v.Metadata) + len(v.Data)
		case []any:
			s.add(n.Children, v)
		case [][2]any:
			for _, pair := range v {
				s.add(n.Children, pair[:])
			}
		}
	}
}

// A voter is an input that stands for some bytes of a job.
type voter struct {
	src   *Source
	bytes int64
	// shreddings has an entry for each variant that the input stores, which is nil if that is plain.
	shreddings layout.Shreddings
}

// chooseVoters returns all inputs if they are few. Otherwise it cuts their bytes into equal shares, and returns the
// input at the end of each.
func chooseVoters(inputs []Source) []*voter {
	var voters []*voter
	var total int64
	for i := range inputs {
		src := &inputs[i]
		kept := scale(src.Size, src.Rows-src.DeletedRows, max(src.Rows, 1))
		voters = append(voters, &voter{src: src, bytes: kept})
		total += kept
	}
	if len(voters) <= maxVoters {
		return voters
	}

	share := max(total/maxVoters, 1)
	var sample []*voter
	var passed int64
	for _, v := range voters {
		shares := (passed+v.bytes)/share - passed/share
		passed += v.bytes
		if shares > 0 {
			sample = append(sample, &voter{src: v.src, bytes: shares * share})
		}
	}
	return sample
}

// poll reads the input's footer.
func (v *voter) poll(ctx context.Context, plain *layout.Layout) (err error) {
	v.shreddings = layout.Shreddings{}
	if v.src.Avro {
		// Binding the file would decode all of it, only to find that Avro has no shredding.
		for _, n := range plain.Variants {
			v.shreddings[n.Field.ID] = nil
		}
		return nil
	}

	defer fault.Recover(&err)
	in, err := openInput(ctx, v.src, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.close()) }()
	if err := in.bind(plain); err != nil {
		return err
	}

	for _, n := range plain.Variants {
		if metadata := &in.bindings[n.First]; !metadata.Absent {
			v.shreddings[n.Field.ID] = metadata.Stored
		}
	}
	return nil
}
