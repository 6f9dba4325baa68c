package survey

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/cespare/xxhash/v2"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Store keeps values for each table. It is storage.Summaries, which describes it.
type Store interface {
	Load(ctx context.Context, table string, keys []string) (map[string][]byte, error)
	Save(ctx context.Context, table string, values map[string][]byte) error
}

// summaries returns the summary of each of some manifests. It reads those that the store lacks, and adds them to it.
func (s *Survey) summaries(ctx context.Context, manifests []manifest.Manifest) ([]*summary, error) {
	keys := make([]string, len(manifests))
	for i, m := range manifests {
		keys[i] = s.keyOf(m)
	}
	stored := s.load(ctx, keys...)

	summaries := make([]*summary, len(manifests))
	var missing []int
	for i, key := range keys {
		summaries[i] = decodeSummary(stored[key])
		if summaries[i] == nil {
			missing = append(missing, i)
		}
	}
	err := snapshot.Each(ctx, missing, func(ctx context.Context, _, i int) (err error) {
		summaries[i], err = s.summarize(ctx, manifests[i])
		return err
	})
	if err != nil {
		return nil, err
	}

	if s.store != nil && len(missing) > 0 {
		fresh := map[string][]byte{}
		for _, i := range missing {
			fresh[keys[i]] = summaries[i].encode()
		}
		s.save(ctx, fresh)
	}
	return summaries, nil
}

// keyOf returns a key for all that a manifest's summary depends on. A partition's name depends on
// the names and types of its fields, and the sequence numbers of entries on the manifest's.
func (s *Survey) keyOf(m manifest.Manifest) string {
	h := xxhash.New()
	o := s.options
	_, _ = fmt.Fprintln(h, o.MinSize, o.MaxSize, o.KeepAvro, m.Length, m.Sequence, m.Spec) // A hash cannot fail.
	if spec := s.specs[m.Spec]; spec != nil {
		for _, f := range spec.Fields {
			_, _ = fmt.Fprintln(h, f.Name, f.Transform, f.Type)
		}
	}
	return fmt.Sprintf("manifest/%d/%x/%s", summaryFormat, h.Sum64(), m.Path)
}

// load returns what the store has for some keys. A store that fails only costs time.
func (s *Survey) load(ctx context.Context, keys ...string) map[string][]byte {
	if s.store == nil {
		return nil
	}
	values, err := s.store.Load(ctx, s.table.Metadata().TableUUID().String(), keys)
	if err != nil {
		s.warn(ctx, err)
		return nil
	}
	return values
}

func (s *Survey) save(ctx context.Context, values map[string][]byte) {
	if err := s.store.Save(ctx, s.table.Metadata().TableUUID().String(), values); err != nil {
		s.warn(ctx, err)
	}
}

func (s *Survey) warn(ctx context.Context, err error) {
	if ctx.Err() == nil {
		slog.WarnContext(ctx, "cannot use the stored summaries of manifests, so they are read again",
			"table", s.table.Name().String(), "error", err)
	}
}
