// Package procedures is table maintenance as plain Go: typed arguments in, a
// plan that can be shown or run, and a typed result out.
package procedures
