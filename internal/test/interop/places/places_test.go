//go:build interop

package places

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/sinter/sinter/internal/test/peers"
)

// places are those on which the contract runs.
var places = []*place{sqliteOnDisk, postgresOnDisk, mysqlOnDisk, hadoopOnDisk, gluePlace, hivePlace, restOnS3}

var sqliteOnDisk = newPlace("sqlite_disk", 2, func(_ context.Context, dir string) (peers.Place, error) {
	return peers.SQLite(filepath.Join(dir, "catalog.db"), disk(dir)), nil
})

func disk(dir string) peers.Place { return peers.Local(filepath.Join(dir, "warehouse")) }

// A place is a catalog and a store, with one Sinter, that Spark knows under its name.
type place struct {
	name    string
	version int // of the contract's tables
	open    func() (*site, error)
}

// A site is a place that has been opened.
type site struct {
	peers.Place
	*peers.Sinter
}

// newPlace starts nothing. locate gets a folder of the place's own.
func newPlace(name string, version int, locate func(ctx context.Context, dir string) (peers.Place, error)) *place {
	return &place{name: name, version: version, open: shared(func(ctx context.Context, dir string) (_ *site, err error) {
		s := &site{}
		if s.Place, err = locate(ctx, dir); err != nil {
			return nil, err
		}
		spark, err := theSpark()
		if err != nil {
			return nil, err
		}
		if err := spark.Attach(ctx, name, s.Place); err != nil {
			return nil, err
		}
		s.Sinter, err = peers.StartSinterAt(ctx, binary, s.Place, "--catalog-name", name, "--state", filepath.Join(dir, "state"))
		return s, err
	})}
}

// everywhere runs a parallel subtest on each place.
func everywhere(t *testing.T, test func(*database)) {
	t.Parallel()
	for _, p := range places {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(p.database(t))
		})
	}
}
