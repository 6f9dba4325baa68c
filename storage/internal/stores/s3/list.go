package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
	listers = 16
	// Directories that share a page with more than maxDirs are not worth a request each.
	maxDirs = 20
	// maxSpans is the most that a directory's names are cut into at once.
	maxSpans = 16
)

// A listing is parallel where a page is not enough: across large directories, and
// across spans of the names in one. Pages overlap, so it meets some keys twice.
type listing struct {
	ctx    context.Context
	bucket *bucket
	prune  func(prefix string) bool
	tasks  *errgroup.Group

	mu      sync.Mutex
	found   map[string]fileio.Info
	entered map[string]bool
}

// A query is a run of pages.
type query struct {
	prefix  string
	shallow bool // it stops at the next "/"
	// after and until bound the keys, unless they are empty.
	after, until string
	token        *string
}

type page struct {
	keys, dirs []string
	next       *string // nil on the last
}

// List implements object.Bucket.
func (b *bucket) List(ctx context.Context, prefix string, prune func(string) bool) ([]fileio.Info, error) {
	l := &listing{bucket: b, prune: prune, found: map[string]fileio.Info{}, entered: map[string]bool{prefix: true}}
	l.tasks, l.ctx = errgroup.WithContext(ctx)
	l.tasks.SetLimit(listers)
	l.tasks.Go(func() error { return l.tree(prefix) })
	if err := l.tasks.Wait(); err != nil {
		return nil, err
	}
	return slices.Collect(maps.Values(l.found)), nil
}

// start runs a task on another goroutine, or on this one if all are busy.
func (l *listing) start(task func() error) error {
	if l.tasks.TryGo(task) {
		return nil
	}
	return task()
}

// tree lists all that is below a prefix.
func (l *listing) tree(prefix string) error {
	q := query{prefix: prefix}
	p, err := l.fetch(q)
	if err != nil || p.next == nil {
		return err
	}
	if countDirs(prefix, p.keys) <= maxDirs {
		return l.level(query{prefix: prefix, shallow: true})
	}
	for err == nil && p.next != nil {
		q.token = p.next
		p, err = l.fetch(q)
	}
	return err
}

func countDirs(prefix string, keys []string) int {
	dirs := map[string]bool{}
	for _, key := range keys {
		if dir, _, nested := strings.Cut(strings.TrimPrefix(key, prefix), "/"); nested {
			dirs[dir] = true
		}
	}
	return len(dirs)
}

// level lists a span of one directory, and the trees in it.
func (l *listing) level(q query) error {
	for pages := 1; ; pages++ {
		p, err := l.fetch(q)
		if err != nil {
			return err
		}
		for _, dir := range p.dirs {
			if l.enter(dir) {
				if err := l.start(func() error { return l.tree(dir) }); err != nil {
					return err
				}
			}
		}
		// Only a file ends a span, since stores differ in where they sort directories.
		if p.next == nil || q.until != "" && len(p.keys) > 0 && p.keys[len(p.keys)-1] > q.until {
			return nil
		}
		q.token = p.next
		if pages < 2 || len(p.dirs) > 0 || !l.bucket.sortsKeys() {
			continue
		}
		for _, cut := range slices.Backward(cuts(q, p.keys)) {
			rest := query{prefix: q.prefix, shallow: true, after: cut, until: q.until}
			if l.tasks.TryGo(func() error { return l.level(rest) }) {
				q.until = cut
			}
		}
	}
}

// sortsKeys is false for AWS's directory buckets.
func (b *bucket) sortsKeys() bool { return !strings.HasSuffix(*b.name, "--x-s3") }

// enter reports whether a directory is wanted, and not yet being listed.
func (l *listing) enter(dir string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	entered := l.entered[dir]
	l.entered[dir] = true
	return !entered && !l.prune(dir)
}

// cuts guesses, from a page of names, at later keys that have a page or more between them.
// It varies the last character that the page's names share, among those that they use after it.
func cuts(q query, keys []string) (cuts []string) {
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
	for _, c := range "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" {
		used := func(key string) bool { return strings.ContainsRune(key[min(at, len(key)):min(at+4, len(key))], c) }
		if cut := last[:at] + string(c); cut > last && (q.until == "" || cut < q.until) && slices.ContainsFunc(keys, used) {
			cuts = append(cuts, cut)
		}
	}
	return cuts[:min(len(cuts), maxSpans)]
}

// fetch gets a page, and keeps its objects.
func (l *listing) fetch(q query) (p page, _ error) {
	// XML cannot carry every key, so the store is asked to escape them.
	in := &s3.ListObjectsV2Input{Bucket: l.bucket.name, Prefix: &q.prefix, ContinuationToken: q.token, EncodingType: types.EncodingTypeUrl}
	if q.shallow {
		in.Delimiter = new("/")
	}
	if q.token == nil {
		in.StartAfter = optional(q.after)
	}
	var files []fileio.Info
	err := l.bucket.call(l.ctx, "list", q.prefix, func(c *s3.Client, o option) error {
		out, err := c.ListObjectsV2(l.ctx, in, o)
		if err == nil {
			files, p, err = decode(out, q)
		}
		return err
	})
	if failed(err).code == "NoSuchKey" {
		err = fmt.Errorf("cannot list %s%s: the store takes the bucket's name for a key; check that s3.endpoint does not name the bucket, and s3.path-style-access", l.bucket.root, q.prefix)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range files {
		l.found[f.Location] = f
	}
	return p, err
}

func decode(out *s3.ListObjectsV2Output, q query) (files []fileio.Info, p page, err error) {
	if out.IsTruncated == nil {
		return nil, p, fmt.Errorf("%w: it is not a listing", errForeign)
	}
	if *out.IsTruncated {
		p.next = out.NextContinuationToken
		if aws.ToString(p.next) == "" || aws.ToString(p.next) == aws.ToString(q.token) {
			return nil, p, errors.New("the store does not say where its listing goes on")
		}
	}
	unescape := func(key *string) string {
		if out.EncodingType != types.EncodingTypeUrl {
			return aws.ToString(key)
		}
		plain, invalid := url.QueryUnescape(aws.ToString(key))
		err = cmp.Or(err, invalid)
		return plain
	}
	for _, o := range out.Contents {
		// An object of unknown age must not pass for an old one.
		f := fileio.Info{Location: unescape(o.Key), Size: aws.ToInt64(o.Size), Modified: *cmp.Or(o.LastModified, new(time.Now()))}
		files = append(files, f)
		p.keys = append(p.keys, f.Location)
	}
	for _, dir := range out.CommonPrefixes {
		p.dirs = append(p.dirs, unescape(dir.Prefix))
	}
	return files, p, err
}
