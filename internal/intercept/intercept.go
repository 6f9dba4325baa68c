// Package intercept lets a test stand between one operation and the files and
// catalog that it uses, to fail a call, lose its reply or race against it. As
// with net/http/httptrace, the hook travels in the operation's context.
package intercept

import "context"

// An Op is a kind of call.
type Op string

// The calls that can be intercepted.
const (
	Open    Op = "open"
	Read    Op = "read"
	Create  Op = "create"
	Write   Op = "write"
	Sync    Op = "sync"
	SyncDir Op = "sync-dir"
	Remove  Op = "remove"
	Move    Op = "move"
	List    Op = "list"
	Load    Op = "load" // read a table's pointer from the catalog
	Swap    Op = "swap" // compare and swap that pointer
)

// A Hook is called in place of do, perhaps from several goroutines at once.
type Hook func(op Op, name string, do func() error) error

type key struct{}

// With returns a context whose calls go through hook.
func With(ctx context.Context, hook Hook) context.Context {
	return context.WithValue(ctx, key{}, hook)
}

// Do runs do, through the context's hook if it has one.
func Do(ctx context.Context, op Op, name string, do func() error) error {
	if hook, ok := ctx.Value(key{}).(Hook); ok {
		return hook(op, name, do)
	}
	return do()
}

type listBytesKey struct{}

// WithListBytes returns a context in which a list of files may take only so many bytes.
// A test can then have a small table divided as a large one would be.
func WithListBytes(ctx context.Context, bytes int64) context.Context {
	return context.WithValue(ctx, listBytesKey{}, bytes)
}

// ListBytes returns the bytes that WithListBytes has set, or else the usual ones.
func ListBytes(ctx context.Context, usual int64) int64 {
	if bytes, ok := ctx.Value(listBytesKey{}).(int64); ok {
		return bytes
	}
	return usual
}
