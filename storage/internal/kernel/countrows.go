package kernel

import (
	"context"
	"errors"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// CountRows returns the rows that a file's footer counts. It supplies src.Rows for a file that no manifest lists.
func CountRows(ctx context.Context, src Source) (rows int64, err error) {
	defer fault.Recover(&err)
	in, err := openInput(ctx, &src, 0)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, in.close()) }()

	var footer meta.Footer
	if _, err := meta.Decode(in.footerBytes(), &footer); err != nil {
		return 0, in.wrap(damaged("its footer cannot be decoded: %v", err))
	}
	return footer.CountRows(), nil
}
