package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// addDeleteTags gives objects the tags of s3.delete.tags.*, by which a bucket's lifecycle
// rule can find them. It returns the failures by key. A missing object is no failure.
func (b *bucket) addDeleteTags(ctx context.Context, keys []string) map[string]error {
	if len(b.deleteTags) == 0 {
		return nil
	}
	failures := map[string]error{}
	for _, key := range keys {
		err := b.addTags(ctx, key, b.deleteTags)
		if errors.Is(err, fs.ErrPermission) {
			err = fmt.Errorf("%w; s3.delete.tags also needs s3:GetObjectTagging and s3:PutObjectTagging", err)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures[key] = err
		}
	}
	return failures
}

// addTags adds tags to an object and keeps its others. It reads those first, because
// S3 can only replace the whole set.
func (b *bucket) addTags(ctx context.Context, key string, added map[string]string) error {
	before, err := b.readTags(ctx, key)
	if err != nil {
		return err
	}
	after := maps.Clone(before)
	maps.Copy(after, added)
	if maps.Equal(before, after) {
		return nil
	}
	return b.writeTags(ctx, key, after)
}

// removeDeleteTags takes the tags of s3.delete.tags.* off an object, if it has them.
func (b *bucket) removeDeleteTags(ctx context.Context, key string) error {
	if len(b.deleteTags) == 0 {
		return nil
	}
	before, err := b.readTags(ctx, key)
	if err != nil {
		return err
	}
	after := maps.Clone(before)
	maps.DeleteFunc(after, func(name, value string) bool {
		deleteValue, found := b.deleteTags[name]
		return found && value == deleteValue
	})
	if len(after) == len(before) {
		return nil
	}
	return b.writeTags(ctx, key, after)
}

func (b *bucket) readTags(ctx context.Context, key string) (map[string]string, error) {
	tags := map[string]string{}
	err := b.call(ctx, "read the tags of", key, func(c *s3.Client, o option) error {
		out, err := c.GetObjectTagging(ctx, &s3.GetObjectTaggingInput{Bucket: b.name, Key: &key}, o)
		if err != nil {
			return err
		}
		for _, tag := range out.TagSet {
			tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
		return nil
	})
	return tags, err
}

func (b *bucket) writeTags(ctx context.Context, key string, tags map[string]string) error {
	tagging := &types.Tagging{TagSet: []types.Tag{}} // The SDK refuses nil for an empty set.
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		tagging.TagSet = append(tagging.TagSet, types.Tag{Key: &name, Value: new(tags[name])})
	}
	return b.call(ctx, "tag", key, func(c *s3.Client, o option) error {
		in := &s3.PutObjectTaggingInput{Bucket: b.name, Key: &key, Tagging: tagging}
		_, err := c.PutObjectTagging(ctx, in, o, withMD5)
		return err
	})
}
