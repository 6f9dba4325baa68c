package stores

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// Move implements fileio.FS. Unless both ends are local, it copies and then removes.
func (s *Stores) Move(ctx context.Context, from, to string) error {
	if !fileio.Remote(from) && !fileio.Remote(to) {
		return s.local.Move(ctx, from, to)
	}

	copyFile := s.copyThrough
	if grants := s.leases.current.Load(); grants.scope(from) == grants.scope(to) {
		copyFile = s.copyWithin
	}
	if err := copyFile(ctx, from, to); err != nil {
		return err
	}
	return s.Remove(ctx, from)
}

// copyWithin has a bucket copy one of its own objects.
func (s *Stores) copyWithin(ctx context.Context, from, to string) error {
	b, source, err := s.object(ctx, from)
	if err != nil {
		return err
	}
	target, err := keyOf(to)
	if err != nil {
		return err
	}
	return b.Copy(ctx, source, target)
}

// copyThrough copies between stores, buckets or credentials, by way of this process.
func (s *Stores) copyThrough(ctx context.Context, from, to string) error {
	existing, err := s.Open(ctx, to)
	if err == nil {
		return errors.Join(object.Taken(to), existing.Close())
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	source, err := s.Open(ctx, from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := s.Create(ctx, to)
	if err != nil {
		return err
	}
	defer target.Abort()

	buffer := make([]byte, min(source.Size()+1, 1<<20))
	_, err = io.CopyBuffer(target, io.NewSectionReader(source, 0, source.Size()), buffer)
	if err == nil {
		err = target.Close()
	}
	if err != nil && !fileio.Remote(to) {
		// An unfinished object never appears, but an unfinished local file stays.
		err = errors.Join(err, s.local.Remove(context.WithoutCancel(ctx), to))
	}
	return err
}
