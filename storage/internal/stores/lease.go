package stores

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// A Grant is a catalog's properties, such as credentials, for the locations that
// begin with Prefix. A location gets the grant with the longest matching prefix,
// laid over the grant whose prefix is "".
type Grant struct {
	Prefix     string
	Properties map[string]string
}

const (
	// Grants are renewed when they have renewAhead left, or half their time if that is less.
	renewAhead = 5 * time.Minute
	// renewPause is the least time between renewals. It spares a catalog that
	// keeps sending grants which are about to expire.
	renewPause = time.Second
)

// A grantSet is the grants that a catalog sent in one reply. It never changes.
type grantSet struct {
	byPrefix map[string]*object.Grant // always has ""
	// expires is when the first grant expires, and renewAt is when to ask for new
	// ones. Both are zero if no grant names a time.
	expires time.Time
	renewAt time.Time
}

func newGrantSet(grants []Grant) *grantSet {
	general := &object.Grant{}
	for _, g := range grants {
		if g.Prefix == "" {
			general = overlay(general, g.Properties)
		}
	}

	byPrefix := map[string]*object.Grant{"": general}
	for _, g := range grants {
		if g.Prefix != "" {
			byPrefix[normalizeScheme(g.Prefix)] = overlay(general, g.Properties)
		}
	}

	set := grantSet{byPrefix: byPrefix, expires: firstExpiry(grants)}
	return set.rescheduled()
}

// firstExpiry returns the earliest time in a property such as
// s3.session-token-expires-at-ms, or the zero time if there is none.
func firstExpiry(grants []Grant) time.Time {
	var first time.Time
	for _, g := range grants {
		for key, value := range g.Properties {
			ms, err := strconv.ParseInt(value, 10, 64)
			if err != nil || !strings.Contains(key, "token-expires-at") {
				continue
			}
			if at := time.UnixMilli(ms); first.IsZero() || at.Before(first) {
				first = at
			}
		}
	}
	return first
}

// rescheduled returns a copy of the set whose renewAt is worked out from now.
func (s grantSet) rescheduled() *grantSet {
	if !s.expires.IsZero() {
		left := time.Until(s.expires)
		s.renewAt = time.Now().Add(max(left-renewAhead, left/2, renewPause))
	}
	return &s
}

// due reports whether it is time to renew the grants.
func (s *grantSet) due() bool {
	return !s.renewAt.IsZero() && time.Now().After(s.renewAt)
}

// grant returns the grant that applies to a location.
func (s *grantSet) grant(location string) *object.Grant {
	location = normalizeScheme(location)
	longest := ""
	for prefix := range s.byPrefix {
		if len(prefix) > len(longest) && strings.HasPrefix(location, prefix) {
			longest = prefix
		}
	}
	return s.byPrefix[longest]
}

// overlay returns a grant in which properties override those of under.
func overlay(under *object.Grant, properties map[string]string) *object.Grant {
	all := map[string]string{}
	maps.Copy(all, under.Properties)
	if properties["s3.access-key-id"] != "" {
		delete(all, "s3.session-token") // The token belongs to the key that is being replaced.
	}
	maps.Copy(all, properties)
	return &object.Grant{Properties: all}
}

// normalizeScheme gives a location, or a prefix of one, the usual name of its
// scheme. For example, s3a://b becomes s3://b.
func normalizeScheme(location string) string {
	if scheme, rest, found := strings.Cut(location, ":"); found {
		return fileio.Scheme(strings.ToLower(scheme)) + ":" + rest
	}
	return fileio.Scheme(location)
}

// leases keeps a table's grants fresh.
type leases struct {
	renew    func(context.Context) ([]Grant, error) // may be nil
	renewing *semaphore.Weighted                    // a lock that a context can give up on
	current  atomic.Pointer[grantSet]
}

func newLeases(first []Grant, renew func(context.Context) ([]Grant, error)) *leases {
	l := &leases{renew: renew, renewing: semaphore.NewWeighted(1)}
	l.current.Store(newGrantSet(first))
	return l
}

// of returns the lease through which a bucket gets the grant for a location.
func (l *leases) of(location string) object.Lease {
	return func(ctx context.Context, refused *object.Grant) (*object.Grant, error) {
		set := l.current.Load()
		wasRefused := refused != nil && set.grant(location) == refused
		if l.renew != nil && (wasRefused || set.due()) {
			if err := l.replace(ctx, set, wasRefused); err != nil {
				return nil, err
			}
		}
		return l.current.Load().grant(location), nil
	}
}

// replace gets new grants in place of old. It asks the catalog once, however many
// requests are waiting. If that fails while old is still good, old stays in use.
func (l *leases) replace(ctx context.Context, old *grantSet, wasRefused bool) error {
	if err := l.renewing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.renewing.Release(1)
	if l.current.Load() != old {
		return nil // Another request has replaced them meanwhile.
	}

	grants, err := l.renew(ctx)
	switch {
	case err == nil:
		l.current.Store(newGrantSet(grants))
	case ctx.Err() != nil:
		return ctx.Err()
	case !wasRefused && time.Now().Before(old.expires):
		l.current.Store(old.rescheduled())
	default:
		// Only the text is kept, so that the catalog's kinds of error are not mistaken for a file's.
		return fmt.Errorf("renew the storage credentials that the catalog gave: %s", err.Error())
	}
	return nil
}
