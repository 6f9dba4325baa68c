package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// A download is the state of a read, which goes on where a reply broke off.
type download struct {
	offset int64
	whole  bool // data is made to fit the object
	data   []byte
	got    int
	// size and etag are the object's, as of the last reply.
	size int64
	etag string
}

// Read implements object.Bucket.
func (b *bucket) Read(ctx context.Context, key string) ([]byte, error) {
	d := &download{whole: true}
	err := b.download(ctx, key, d)
	return d.data, err
}

// ReadRange implements object.Bucket.
func (b *bucket) ReadRange(ctx context.Context, key string, p []byte, offset int64) (int64, error) {
	d := &download{offset: offset, data: p}
	err := b.download(ctx, key, d)
	if failed(err).status == http.StatusRequestedRangeNotSatisfiable {
		info, err := b.stat(ctx, key)
		if err != nil || info.size <= offset {
			return info.size, err
		}
	}
	return d.size, err
}

func (b *bucket) getInput(key string) *s3.GetObjectInput {
	e := b.encryption
	return &s3.GetObjectInput{Bucket: b.name, Key: &key, SSECustomerAlgorithm: e.algorithm, SSECustomerKey: e.key, SSECustomerKeyMD5: e.keyMD5}
}

func (b *bucket) download(ctx context.Context, key string, d *download) error {
	return b.call(ctx, "read", key, func(c *s3.Client, o option) error {
		in := b.getInput(key)
		if !d.whole || d.got > 0 {
			in.Range = new(fmt.Sprintf("bytes=%d-%d", d.offset+int64(d.got), d.offset+int64(len(d.data))-1))
		}
		out, err := c.GetObject(ctx, in, o)
		if err != nil {
			return err
		}
		defer out.Body.Close()
		return d.take(out)
	})
}

func (d *download) take(out *s3.GetObjectOutput) error {
	start, size, err := extent(out)
	if etag := aws.ToString(out.ETag); err == nil && d.got > 0 && (etag != d.etag || size != d.size) {
		err = errors.New("it was replaced while it was being read")
	}
	at := d.offset + int64(d.got)
	if err == nil && start > at {
		err = errors.New("the reply has another range than was asked for")
	}
	if err != nil {
		return err
	}
	d.size = size
	d.etag = aws.ToString(out.ETag)
	if d.whole && d.got == 0 {
		d.data = make([]byte, size)
	}
	wanted := d.data[d.got:max(min(int64(len(d.data)), size-d.offset), 0)]
	if len(wanted) == 0 {
		return nil
	}
	// A server may ignore the range.
	var n int
	if _, err = io.CopyN(io.Discard, out.Body, at-start); err == nil {
		n, err = io.ReadFull(out.Body, wanted)
	}
	d.got += n
	switch {
	case err == nil:
		return nil
	case n > 0:
		return fmt.Errorf("%w %w: %w", errBrokenOff, errProgress, err)
	}
	return fmt.Errorf("%w: %w", errBrokenOff, err)
}

// extent returns where a reply begins in its object, and that object's size.
func extent(out *s3.GetObjectOutput) (start, size int64, _ error) {
	if out.ContentRange == nil && out.ContentLength != nil {
		return 0, *out.ContentLength, nil
	}
	span, total, _ := strings.Cut(strings.TrimPrefix(aws.ToString(out.ContentRange), "bytes "), "/")
	first, _, _ := strings.Cut(span, "-")
	start, errStart := strconv.ParseInt(first, 10, 64)
	size, errSize := strconv.ParseInt(total, 10, 64)
	if errStart != nil || errSize != nil || size < 0 {
		return 0, 0, errors.New("the reply does not say how large the object is")
	}
	return start, size, nil
}

// A description is what a store knows of an object.
type description struct {
	size        int64
	contentType *string
	metadata    map[string]string
}

// stat gets a byte, since the reply to a HEAD cannot tell a missing key from a missing bucket.
func (b *bucket) stat(ctx context.Context, key string) (info description, err error) {
	for _, span := range []*string{new("bytes=0-0"), nil} {
		err = b.call(ctx, "read", key, func(c *s3.Client, o option) error {
			in := b.getInput(key)
			in.Range = span
			out, err := c.GetObject(ctx, in, o)
			if err != nil {
				return err
			}
			defer out.Body.Close()
			_, _ = io.CopyN(io.Discard, out.Body, 1) // It only keeps the connection usable.
			info = description{contentType: out.ContentType, metadata: out.Metadata}
			_, info.size, err = extent(out)
			return err
		})
		// An empty object has no range.
		if failed(err).status != http.StatusRequestedRangeNotSatisfiable {
			break
		}
	}
	return info, err
}

// holds reports whether the store is seen to have an object of a size, whose moveMark is mark.
func (b *bucket) holds(ctx context.Context, key string, size int64, mark string) bool {
	info, err := b.stat(ctx, key)
	return err == nil && info.size == size && info.metadata[moveMark] == mark
}
