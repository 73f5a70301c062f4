# Group the lines of a log into sessions, in nested hashes and arrays.
use strict;
use warnings;

my (%open, %visits);
my $closed = 0;
while (my $line = <>) {
	my ($user, $path, $status, $bytes, @words) = split ' ', $line;
	my $session = $open{$user} //= { requests => [] };
	push @{ $session->{requests} },
	    { path => [ split m{/}, $path ], bytes => $bytes, words => \@words };
	next if @{ $session->{requests} } < 6;
	$visits{ join '>', map { $_->{path}[1] } @{ $session->{requests} } }++;
	delete $open{$user};
	$closed++;
}
my @ranked = sort { $visits{$b} <=> $visits{$a} or $a cmp $b } keys %visits;
print "$closed $_ $visits{$_}\n" for @ranked[ 0 .. 4 ];
