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

// A Grant is a catalog's properties, such as credentials, for the locations
// that begin with Prefix. The longest prefix wins, over the properties of "".
type Grant struct {
	Prefix     string
	Properties map[string]string
}

const (
	// Grants are renewed when they have renewAhead left, or half their time if that is less.
	renewAhead = 5 * time.Minute
	// renewPause spares a catalog that keeps sending grants which are about to expire.
	renewPause = time.Second
)

// A term is the grants that came together.
type term struct {
	byPrefix     map[string]*object.Grant // always has ""
	due, expires time.Time                // zero if no grant says
}

func newTerm(grants []Grant) *term {
	t := &term{byPrefix: map[string]*object.Grant{"": {}}}
	for _, g := range grants {
		if g.Prefix == "" {
			t.byPrefix[""] = over(t.byPrefix[""], g.Properties)
		}
	}
	for _, g := range grants {
		if g.Prefix != "" {
			t.byPrefix[folded(g.Prefix)] = over(t.byPrefix[""], g.Properties)
		}
		for key, value := range g.Properties {
			ms, err := strconv.ParseInt(value, 10, 64)
			if at := time.UnixMilli(ms); err == nil && strings.Contains(key, "token-expires-at") && (t.expires.IsZero() || at.Before(t.expires)) {
				t.expires = at
			}
		}
	}
	return t.rescheduled()
}

// rescheduled returns the term with a time at which to try for the next.
func (t term) rescheduled() *term {
	if left := time.Until(t.expires); !t.expires.IsZero() {
		t.due = time.Now().Add(max(left-renewAhead, left/2, renewPause))
	}
	return &t
}

func over(under *object.Grant, properties map[string]string) *object.Grant {
	all := map[string]string{}
	maps.Copy(all, under.Properties)
	if properties["s3.access-key-id"] != "" {
		delete(all, "s3.session-token") // It belongs to another key.
	}
	maps.Copy(all, properties)
	return &object.Grant{Properties: all}
}

// folded gives a location, or the beginning of one, the usual name of its scheme.
func folded(location string) string {
	if scheme, rest, found := strings.Cut(location, ":"); found {
		return fileio.Scheme(strings.ToLower(scheme)) + ":" + rest
	}
	return fileio.Scheme(location)
}

func (t *term) grant(location string) *object.Grant {
	location = folded(location)
	longest := ""
	for prefix := range t.byPrefix {
		if len(prefix) > len(longest) && strings.HasPrefix(location, prefix) {
			longest = prefix
		}
	}
	return t.byPrefix[longest]
}

// leases keeps a table's grants fresh.
type leases struct {
	renew    func(context.Context) ([]Grant, error) // may be nil
	renewing *semaphore.Weighted
	current  atomic.Pointer[term]
}

func newLeases(first []Grant, renew func(context.Context) ([]Grant, error)) *leases {
	l := &leases{renew: renew, renewing: semaphore.NewWeighted(1)}
	l.current.Store(newTerm(first))
	return l
}

func (l *leases) of(location string) object.Lease {
	return func(ctx context.Context, refused *object.Grant) (*object.Grant, error) {
		t := l.current.Load()
		spent := refused != nil && t.grant(location) == refused
		if l.renew != nil && (spent || !t.due.IsZero() && time.Now().After(t.due)) {
			if err := l.replace(ctx, t, spent); err != nil {
				return nil, err
			}
		}
		return l.current.Load().grant(location), nil
	}
}

// replace asks the catalog once, however many requests wait for it.
func (l *leases) replace(ctx context.Context, old *term, spent bool) error {
	if err := l.renewing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.renewing.Release(1)
	if l.current.Load() != old {
		return nil
	}
	grants, err := l.renew(ctx)
	switch {
	case err == nil:
		l.current.Store(newTerm(grants))
	case ctx.Err() != nil:
		return ctx.Err()
	case !spent && time.Now().Before(old.expires):
		l.current.Store(old.rescheduled())
	default:
		// Only the text is kept, so that the catalog's kinds of error do not pass for a file's.
		return fmt.Errorf("renew the storage credentials that the catalog gave: %s", err.Error())
	}
	return nil
}
