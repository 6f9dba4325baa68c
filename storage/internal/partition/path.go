package partition

import "net/url"

// Path returns the partition as Java spells its directory. Unlike Dir, it cuts no value short.
func (t Tuple) Path() string { return t.join(url.QueryEscape) }
