package peers

import (
	"context"
	"fmt"
)

// Connect has Spark serve Spark Connect on a free port, and returns its URI.
// Later calls return the same one.
func (s *Spark) Connect(ctx context.Context) (string, error) {
	var port int
	err := s.Call(ctx, "connect", Args{}, &port)
	return fmt.Sprintf("sc://127.0.0.1:%d", port), err
}
