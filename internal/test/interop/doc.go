// Package interop holds the tests that Spark judges: Spark and PyIceberg write
// tables, the real sinter binary maintains them, and Spark reads them back.
// They have the build tag interop; `make interop` installs the peers and runs them.
package interop
