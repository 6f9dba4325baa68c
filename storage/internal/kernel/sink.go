package kernel

import (
	"context"
	"fmt"
	"io"
)

// A sink writes a job's units to its files, in order.
type sink struct {
	*rewriter
	outputs []Output
	paths   Paths

	file io.WriteCloser
	out  *output // nil between files
	// closing, if set, has files closed in the background, as many as it holds.
	closing chan struct{}
	// consumed and remaining are input bytes, and produced what the first made.
	consumed, remaining, produced int64
}

func (s *sink) drain(ctx context.Context, units <-chan *unit) error {
	for {
		u, err := receive(ctx, units)
		if err != nil {
			return err
		}
		if u == nil {
			return s.endFile()
		}
		if _, err := receive(ctx, u.built); err != nil {
			return err
		}
		s.consumed += u.consumed
		s.remaining -= u.consumed
		if len(u.pieces) > 0 {
			if err := s.write(ctx, u); err != nil {
				return err
			}
		}
		if err := s.retire(u); err != nil {
			return err
		}
	}
}

func (s *sink) write(ctx context.Context, u *unit) (err error) {
	size := int64(len(u.chunks) * footerBytesPerChunk)
	for i, c := range u.chunks {
		size += c.Size + int64(len(c.Bloom))
		s.paths.Add(u.paths[i])
	}
	s.produced += size
	if s.out != nil && s.full(size) {
		if err := s.endFile(); err != nil {
			return err
		}
	}
	if s.out == nil {
		if s.file, err = s.Create(ctx); err != nil {
			return fmt.Errorf("create output: %w", err)
		}
		s.out = newOutput(s.file, s.layout, &s.Options)
	}
	return s.out.addGroup(u.chunks, u.rows)
}

// full reports whether the open file should end before a row group of a size.
func (s *sink) full(size int64) bool {
	if s.TargetSize <= 0 {
		return false
	}
	now := s.out.size()
	if rest := scale(s.remaining, s.produced, max(s.consumed, 1)); now+size+rest <= s.MaxSize {
		return false
	}
	return now+size/2 > s.TargetSize || (s.MaxSize > 0 && now+size > s.MaxSize)
}

func (s *sink) endFile() error {
	if s.out == nil {
		return nil
	}
	result, err := s.out.finish()
	if err != nil {
		return err
	}
	s.outputs = append(s.outputs, result)
	s.out = nil
	file := s.file
	if s.closing == nil {
		return closeOutput(file)
	}
	s.closing <- struct{}{}
	s.start(func() error {
		defer func() { <-s.closing }()
		return closeOutput(file)
	})
	return nil
}

// closeOutput waits for the disk.
func closeOutput(file io.Closer) error {
	if err := file.Close(); err != nil {
		return fmt.Errorf("close output: %w", err)
	}
	return nil
}

// retire frees what a written unit held.
func (s *sink) retire(u *unit) error {
	for _, p := range u.pieces {
		for _, e := range p.loaded {
			recycle(e.data)
		}
	}
	for _, in := range u.last {
		if err := s.closeInput(in); err != nil {
			return err
		}
	}
	s.memory.Release(u.cost)
	if s.Progress != nil {
		s.Progress(u.consumed)
	}
	return nil
}
