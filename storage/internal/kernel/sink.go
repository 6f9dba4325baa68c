package kernel

import (
	"context"
	"fmt"
	"io"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// A sink writes a job's units to its files, in order.
type sink struct {
	*rewriter
	outputs []Output
	paths   Paths

	file io.WriteCloser
	out  *output // nil between files
	// closing limits how many files are being closed in the background. If it is nil, the sink waits for each.
	closing chan struct{}
	parts   *parts // nil unless a row group is being put together from parts

	// These predict how much output is still to come.
	consumed  int64 // the input bytes of the units so far
	produced  int64 // the output bytes that those became
	remaining int64 // the input bytes of the later units
}

// drain writes each unit once it is built, and ends the last file.
func (s *sink) drain(ctx context.Context, units <-chan *unit) error {
	for {
		u, err := receive(ctx, units)
		if err != nil {
			return err
		}
		if u == nil {
			return s.finish(ctx)
		}
		if _, err := receive(ctx, u.built); err != nil {
			return err
		}
		if err := s.take(ctx, u); err != nil {
			return err
		}
	}
}

// take writes a unit that is built, and frees it.
func (s *sink) take(ctx context.Context, u *unit) error {
	if err := s.writeUnit(ctx, u); err != nil {
		return err
	}
	return s.release(u)
}

// finish ends the last row group and the last file.
func (s *sink) finish(ctx context.Context) error {
	if err := s.writeParts(ctx); err != nil {
		return err
	}
	return s.endFile()
}

// writeUnit writes a unit as a row group, or keeps it as a part of one.
func (s *sink) writeUnit(ctx context.Context, u *unit) error {
	if len(u.pieces) == 0 {
		s.consume(u.consumed)
		return nil
	}
	if u.role != laterPart {
		if err := s.writeParts(ctx); err != nil {
			return err
		}
	}

	s.consume(u.consumed)
	for _, paths := range u.paths {
		s.paths.Add(paths)
	}
	if u.role == wholeGroup {
		return s.write(ctx, u.chunks, u.rows)
	}
	return s.addPart(ctx, u.chunks, u.rows)
}

// consume counts the input bytes of the next row group.
func (s *sink) consume(bytes int64) {
	s.consumed += bytes
	s.remaining -= bytes
}

// write adds a row group to the open file, or to a new one if that is full.
func (s *sink) write(ctx context.Context, chunks []*column.Chunk, rows int64) error {
	size := int64(len(chunks) * footerBytesPerChunk)
	for _, c := range chunks {
		size += c.Size + int64(len(c.Bloom))
	}
	if err := s.makeRoom(ctx, size); err != nil {
		return err
	}
	return s.out.addGroup(chunks, rows)
}

// makeRoom counts a row group of the given size, and sees to it that s.out is the file to take it.
func (s *sink) makeRoom(ctx context.Context, size int64) error {
	s.produced += size
	if s.out != nil && s.full(size) {
		if err := s.endFile(); err != nil {
			return err
		}
	}
	if s.out == nil {
		file, err := s.Create(ctx)
		if err != nil {
			return fmt.Errorf("create output: %w", err)
		}
		s.file = file
		s.out = newOutput(file, s.layout, &s.Options)
	}
	return nil
}

// full reports whether the open file should end before a row group of the given size.
func (s *sink) full(size int64) bool {
	if s.TargetSize <= 0 {
		return false
	}

	// If all that is still to come fits too, this is the last file.
	now := s.out.size()
	rest := scale(s.remaining, s.produced, max(s.consumed, 1))
	if now+size+rest <= s.MaxSize {
		return false
	}

	nearerWithout := now+size/2 > s.TargetSize
	tooLargeWith := s.MaxSize > 0 && now+size > s.MaxSize
	return nearerWithout || tooLargeWith
}

// endFile writes the footer of the open file, if there is one, and closes it.
func (s *sink) endFile() error {
	if s.out == nil {
		return nil
	}
	result, err := s.out.finish(s.Inputs)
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

// closeOutput closes a finished file, which waits until it is on the disk.
func closeOutput(file io.Closer) error {
	if err := file.Close(); err != nil {
		return fmt.Errorf("close output: %w", err)
	}
	return nil
}

// release frees what a written unit held, and reports its progress.
func (s *sink) release(u *unit) error {
	for _, p := range u.pieces {
		for _, e := range p.loaded {
			recycle(e.data)
		}
	}
	s.closeStore(u.segments)
	for _, in := range u.lastUse {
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
