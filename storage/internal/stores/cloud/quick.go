//go:build sinter_quick

package cloud

import (
	"maps"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// A Store stands in for the clients that this build leaves out.
type Store struct{}

// New refuses the properties of GCS and Azure.
func New(p *props.Set) (*Store, error) {
	properties, err := readProperties(p)
	if err != nil {
		return nil, err
	}
	if len(properties) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(properties)))
		return nil, notBuiltIn("the property " + first)
	}
	return &Store{}, nil
}

// Check refuses a location on GCS or Azure.
func Check(location string) error { return notBuiltIn(location) }

// Bucket refuses a bucket on GCS or Azure.
func (*Store) Bucket(root string, _ object.Lease) (object.Bucket, error) {
	return nil, notBuiltIn(root)
}

func notBuiltIn(what string) error {
	return fault.Errorf(fault.ErrUnsupported,
		"this binary was built without GCS and Azure, so it cannot use %s; `make build` gives one with them", what)
}
