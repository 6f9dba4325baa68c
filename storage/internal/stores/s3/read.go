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

// A download is the state of a read. If a reply breaks off, the next request goes on from there.
type download struct {
	offset int64 // of data in the object
	whole  bool  // the whole object is wanted, and data is allocated to fit it
	data   []byte
	got    int // how much of data is filled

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
	if failureOf(err).status == http.StatusRequestedRangeNotSatisfiable {
		// That is no error if the object ends before the range.
		info, err := b.stat(ctx, key)
		if err != nil || info.size <= offset {
			return info.size, err
		}
	}
	return d.size, err
}

func (b *bucket) getInput(key string) *s3.GetObjectInput {
	return &s3.GetObjectInput{
		Bucket:               b.name,
		Key:                  &key,
		SSECustomerAlgorithm: b.encryption.algorithm,
		SSECustomerKey:       b.encryption.key,
		SSECustomerKeyMD5:    b.encryption.keyMD5,
	}
}

// byteRange returns the value of a Range header for the bytes [start, end).
func byteRange(start, end int64) *string {
	return new(fmt.Sprintf("bytes=%d-%d", start, end-1))
}

// download fills d from an object.
func (b *bucket) download(ctx context.Context, key string, d *download) error {
	return b.call(ctx, "read", key, func(c *s3.Client, o option) error {
		in := b.getInput(key)
		if !d.whole || d.got > 0 {
			in.Range = byteRange(d.position(), d.offset+int64(len(d.data)))
		}
		out, err := c.GetObject(ctx, in, o)
		if err != nil {
			return err
		}
		defer out.Body.Close()
		return d.receive(out)
	})
}

// position returns the offset in the object of the next byte that is wanted.
func (d *download) position() int64 { return d.offset + int64(d.got) }

// receive copies what a reply has of the wanted bytes.
func (d *download) receive(out *s3.GetObjectOutput) error {
	start, size, err := replyExtent(out)
	if err != nil {
		return err
	}
	etag := aws.ToString(out.ETag)
	if d.got > 0 && (etag != d.etag || size != d.size) {
		return errors.New("it was replaced while it was being read")
	}
	if start > d.position() {
		return errors.New("the reply has another range than was asked for")
	}

	d.size = size
	d.etag = etag
	if d.whole && d.got == 0 {
		d.data = make([]byte, size)
	}
	end := max(min(int64(len(d.data)), size-d.offset), 0)
	wanted := d.data[d.got:end]
	if len(wanted) == 0 {
		return nil
	}

	// A server may ignore the range, and begin earlier.
	if _, err := io.CopyN(io.Discard, out.Body, d.position()-start); err != nil {
		return fmt.Errorf("%w: %w", errBrokenOff, err)
	}
	n, err := io.ReadFull(out.Body, wanted)
	d.got += n
	switch {
	case err == nil:
		return nil
	case n > 0:
		return fmt.Errorf("%w %w: %w", errBrokenOff, errProgress, err)
	}
	return fmt.Errorf("%w: %w", errBrokenOff, err)
}

// replyExtent returns where a reply begins in its object, and that object's size.
func replyExtent(out *s3.GetObjectOutput) (start, size int64, err error) {
	if out.ContentRange == nil && out.ContentLength != nil {
		return 0, *out.ContentLength, nil
	}

	// The header reads "bytes FIRST-LAST/TOTAL".
	header := strings.TrimPrefix(aws.ToString(out.ContentRange), "bytes ")
	span, total, _ := strings.Cut(header, "/")
	first, _, _ := strings.Cut(span, "-")
	start, errStart := strconv.ParseInt(first, 10, 64)
	size, errSize := strconv.ParseInt(total, 10, 64)
	if errStart != nil || errSize != nil || size < 0 {
		return 0, 0, errors.New("the reply does not say how large the object is")
	}
	return start, size, nil
}

// An objectInfo is what a store knows of an object.
type objectInfo struct {
	size        int64
	contentType *string
	metadata    map[string]string
}

// stat describes an object. It gets the first byte rather than send a HEAD, whose
// reply cannot tell a missing key from a missing bucket.
func (b *bucket) stat(ctx context.Context, key string) (objectInfo, error) {
	info, err := b.statRange(ctx, key, byteRange(0, 1))
	if failureOf(err).status == http.StatusRequestedRangeNotSatisfiable {
		return b.statRange(ctx, key, nil) // An empty object has no first byte.
	}
	return info, err
}

// statRange describes an object from the reply to a GET of a range, or of all of it if span is nil.
func (b *bucket) statRange(ctx context.Context, key string, span *string) (objectInfo, error) {
	var info objectInfo
	err := b.call(ctx, "read", key, func(c *s3.Client, o option) error {
		in := b.getInput(key)
		in.Range = span
		out, err := c.GetObject(ctx, in, o)
		if err != nil {
			return err
		}
		defer out.Body.Close()
		_, _ = io.CopyN(io.Discard, out.Body, 1) // Reading the body only keeps the connection usable.

		_, size, err := replyExtent(out)
		info = objectInfo{size: size, contentType: out.ContentType, metadata: out.Metadata}
		return err
	})
	return info, err
}

// holds reports whether the store is seen to have an object of the given size and
// copy mark. The mark is "" for an object that is not a copy.
func (b *bucket) holds(ctx context.Context, key string, size int64, mark string) bool {
	info, err := b.stat(ctx, key)
	return err == nil && info.size == size && info.metadata[copyMarkKey] == mark
}
