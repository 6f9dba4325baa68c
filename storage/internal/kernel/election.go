package kernel

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

const (
	// maxVoters is the most inputs whose footers are read to choose the shreddings of a job.
	maxVoters = 32
	// votersAtOnce is how many of those are open at a time.
	votersAtOnce = 8
)

// ElectShreddings chooses the job's Shreddings, so that most of its bytes keep the form that they have. It reads
// nothing unless the schema has a variant.
func (j *Job) ElectShreddings(ctx context.Context) error {
	plain, err := outputLayout(j.Schema, &j.Options)
	if err != nil || len(plain.Variants) == 0 || j.Options.shred == "false" {
		return err
	}

	voters := chooseVoters(j.Inputs)
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(votersAtOnce)
	for _, v := range voters {
		g.Go(func() error { return v.poll(ctx, plain) })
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
	return nil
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
	defer fault.Recover(&err)
	in, err := openInput(ctx, v.src, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.close()) }()
	if err := in.bind(plain); err != nil {
		return err
	}

	v.shreddings = layout.Shreddings{}
	for _, n := range plain.Variants {
		if metadata := &in.bindings[n.First]; !metadata.Absent {
			v.shreddings[n.Field.ID] = metadata.Stored
		}
	}
	return nil
}
