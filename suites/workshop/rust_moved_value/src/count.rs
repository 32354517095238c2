pub fn local(hosts: Vec<String>) -> usize {
    hosts.into_iter().filter(|host| host.ends_with(".local")).count()
}
