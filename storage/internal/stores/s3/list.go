package s3

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/storage/internal/fileio"
)

const (
	// listers is how many requests of one listing run at once.
	listers = 16
	// If one page spans more than maxDirs directories, they are too small to be worth a request each.
	maxDirs = 20
	// maxSpans is the most spans into which a directory's names are split at once.
	maxSpans = 16
)

// A listing is one call of Walk.
//
// S3 lists keys in pages, and each page needs a token from the one before, so a
// plain listing is serial. Where one page is not enough, a listing works in parallel:
// across large directories, and across spans of the names within one directory.
// The pages then overlap, so it meets some keys twice.
type listing struct {
	ctx    context.Context
	bucket *bucket
	prune  func(prefix string) bool
	tasks  *errgroup.Group

	mu      sync.Mutex
	visit   func(fileio.Info) error
	entered map[string]bool // the directories that have been met
}

// A query selects a series of pages.
type query struct {
	prefix  string
	shallow bool // report the directories below the prefix, and not the keys in them
	// after and until bound the keys, unless they are empty.
	after, until string
	token        *string // nil for the first page
}

// A page is one reply to a query.
type page struct {
	keys []string
	dirs []string
	next *string // the token of the next page; nil on the last
}

// Walk implements object.Bucket.
func (b *bucket) Walk(
	ctx context.Context, prefix string, prune func(string) bool, visit func(fileio.Info) error,
) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(listers)
	l := &listing{
		ctx:     ctx,
		bucket:  b,
		prune:   prune,
		tasks:   tasks,
		visit:   visit,
		entered: map[string]bool{prefix: true},
	}

	tasks.Go(func() error { return l.listTree(prefix) })
	return tasks.Wait()
}

// start runs a task on another goroutine, or on this one if all are busy.
func (l *listing) start(task func() error) error {
	if l.tasks.TryGo(task) {
		return nil
	}
	return task()
}

// listTree lists everything below a prefix. The first page shows whether to go
// directory by directory, or straight through.
func (l *listing) listTree(prefix string) error {
	p, err := l.fetch(query{prefix: prefix})
	if err != nil || p.next == nil {
		return err
	}
	if countDirs(prefix, p.keys) <= maxDirs {
		return l.listDir(query{prefix: prefix, shallow: true})
	}

	for p.next != nil {
		p, err = l.fetch(query{prefix: prefix, token: p.next})
		if err != nil {
			return err
		}
	}
	return nil
}

// countDirs returns how many directories right below a prefix hold some of the keys.
func countDirs(prefix string, keys []string) int {
	dirs := map[string]bool{}
	for _, key := range keys {
		if dir, _, nested := strings.Cut(strings.TrimPrefix(key, prefix), "/"); nested {
			dirs[dir] = true
		}
	}
	return len(dirs)
}

// listDir lists a span of the names in one directory, and the trees below them.
func (l *listing) listDir(q query) error {
	for pages := 1; ; pages++ {
		p, err := l.fetch(q)
		if err != nil {
			return err
		}
		for _, dir := range p.dirs {
			if !l.enter(dir) {
				continue
			}
			if err := l.start(func() error { return l.listTree(dir) }); err != nil {
				return err
			}
		}

		// Only a file ends a span, since stores differ in where they sort directories.
		pastEnd := q.until != "" && len(p.keys) > 0 && p.keys[len(p.keys)-1] > q.until
		if p.next == nil || pastEnd {
			return nil
		}
		q.token = p.next
		if pages >= 2 && len(p.dirs) == 0 && l.bucket.sortsKeys() {
			q.until = l.shareSpan(q, p.keys)
		}
	}
}

// shareSpan hands the far end of a span to idle listers, and returns the new end of
// the part that remains. keys is the page that was just read.
func (l *listing) shareSpan(q query, keys []string) (until string) {
	until = q.until
	for _, point := range slices.Backward(splitPoints(q, keys)) {
		rest := query{prefix: q.prefix, shallow: true, after: point, until: until}
		if l.tasks.TryGo(func() error { return l.listDir(rest) }) {
			until = point
		}
	}
	return until
}

// sortsKeys reports whether the bucket lists keys in order. AWS's directory buckets do not.
func (b *bucket) sortsKeys() bool { return !strings.HasSuffix(*b.name, "--x-s3") }

// enter reports whether a directory is wanted, and not yet being listed.
func (l *listing) enter(dir string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	entered := l.entered[dir]
	l.entered[dir] = true
	return !entered && !l.prune(dir)
}

// splitPoints guesses, from one page of keys, at later keys that have a page or more
// between them. It varies the last character that the page's keys share, and tries
// the characters that they use from there on. A page from "a30…" to "a39…" gives
// "a4", "a5" and so on. A bad guess costs a request, and never a key.
func splitPoints(q query, keys []string) []string {
	if len(keys) < 2 {
		return nil
	}
	first := keys[0]
	last := keys[len(keys)-1]
	shared := 0
	for shared < min(len(first), len(last)) && first[shared] == last[shared] {
		shared++
	}
	at := max(shared-1, len(q.prefix))
	if at >= len(last) || !utf8.ValidString(last[:at]) {
		return nil
	}

	var points []string
	for _, c := range "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" {
		point := last[:at] + string(c)
		inSpan := point > last && (q.until == "" || point < q.until)
		usesChar := func(key string) bool {
			return strings.ContainsRune(key[min(at, len(key)):min(at+4, len(key))], c)
		}
		if inSpan && slices.ContainsFunc(keys, usesChar) {
			points = append(points, point)
		}
	}
	return points[:min(len(points), maxSpans)]
}

// fetch gets a page, and visits its objects.
func (l *listing) fetch(q query) (page, error) {
	in := &s3.ListObjectsV2Input{
		Bucket:            l.bucket.name,
		Prefix:            &q.prefix,
		ContinuationToken: q.token,
		EncodingType:      types.EncodingTypeUrl, // XML cannot carry every key unescaped.
	}
	if q.shallow {
		in.Delimiter = new("/")
	}
	if q.token == nil {
		in.StartAfter = optional(q.after)
	}

	var (
		files []fileio.Info
		p     page
	)
	err := l.bucket.call(l.ctx, "list", q.prefix, func(c *s3.Client, o option) error {
		out, err := c.ListObjectsV2(l.ctx, in, o)
		if err != nil {
			return err
		}
		files, p, err = decodePage(out, q)
		return err
	})
	if failureOf(err).code == "NoSuchKey" {
		return page{}, fmt.Errorf("cannot list %s%s: the store takes the bucket's name for a key; "+
			"check that s3.endpoint does not name the bucket, and s3.path-style-access", l.bucket.root, q.prefix)
	}
	if err != nil {
		return page{}, err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range files {
		if err := l.visit(f); err != nil {
			return page{}, err
		}
	}
	return p, nil
}

// decodePage returns the objects in the reply to a query, and the page that it makes.
func decodePage(out *s3.ListObjectsV2Output, q query) ([]fileio.Info, page, error) {
	if out.IsTruncated == nil {
		return nil, page{}, fmt.Errorf("%w: it is not a listing", errForeign)
	}
	var p page
	if *out.IsTruncated {
		p.next = out.NextContinuationToken
		if aws.ToString(p.next) == "" || aws.ToString(p.next) == aws.ToString(q.token) {
			return nil, page{}, errors.New("the store does not say where its listing goes on")
		}
	}

	var files []fileio.Info
	for _, o := range out.Contents {
		key, err := decodeKey(o.Key, out.EncodingType)
		if err != nil {
			return nil, page{}, err
		}
		// An object of unknown age counts as new, so that orphan removal spares it.
		modified := time.Now()
		if o.LastModified != nil {
			modified = *o.LastModified
		}
		files = append(files, fileio.Info{Location: key, Size: aws.ToInt64(o.Size), Modified: modified})
		p.keys = append(p.keys, key)
	}
	for _, prefix := range out.CommonPrefixes {
		dir, err := decodeKey(prefix.Prefix, out.EncodingType)
		if err != nil {
			return nil, page{}, err
		}
		p.dirs = append(p.dirs, dir)
	}
	return files, p, nil
}

// decodeKey unescapes a listed key, if the store says that it has escaped them.
func decodeKey(key *string, encoding types.EncodingType) (string, error) {
	if encoding != types.EncodingTypeUrl {
		return aws.ToString(key), nil
	}
	return url.QueryUnescape(aws.ToString(key))
}
