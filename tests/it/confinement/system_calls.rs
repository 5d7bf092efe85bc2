//! A call that the broker makes for a program has the outcome that the kernel would have given it.

use std::process::Command;

use super::{call, write_tool};
use crate::support::{Sandbox, WRITE_WORKSPACE, fixture};

#[test]
fn random_file_operations_go_as_they_do_unconfined() {
    let [plain, confined] = [Sandbox::new(), Sandbox::new()];
    let script = std::fs::read(fixture("programs/file-operations.py")).unwrap();
    let command = "python3 file-operations.py work 14";
    for sandbox in [&plain, &confined] {
        sandbox.write("file-operations.py", &script);
    }
    let expected = plain.run(
        Command::new("sh")
            .args(["-c", command])
            .env("PATH", "/usr/bin:/bin")
            .current_dir(&plain.root),
        "",
    );
    write_tool(&confined, &format!("sh({command:?})"));
    let run = call(&confined, &["--allow-write=${workspace}/work"]).success();
    let (found, expected) = (run.json(), expected.success().stdout);
    assert!(expected.lines().count() > 3000);
    for (found, expected) in found.as_str().unwrap().lines().zip(expected.lines()) {
        assert_eq!(found, expected);
    }
    assert_eq!(
        (found.as_str().unwrap().len(), &*run.stderr),
        (expected.trim().len(), "")
    );
}

#[test]
fn pipes_descriptors_and_sockets_work() {
    let sandbox = Sandbox::new();
    let server = "import os, socket, sys
family, address = eval(sys.argv[1])
server = socket.socket(family); server.bind(address); server.listen(); server.listen(9)
client = socket.socket(family); client.settimeout(9); client.connect(server.getsockname())
server.accept()[0].send(b\"hello\"); print(client.recv(9).decode())";
    let again = "import socket
a = socket.socket(); a.bind((\"127.0.0.1\", 0)); address = a.getsockname(); a.close()
socket.socket().bind(address); b = socket.socket(); print(b.connect_ex(address), b.connect_ex(address))";
    for (script, expected) in [
        ("mkfifo $TMPDIR/f; echo a > $TMPDIR/f & cat $TMPDIR/f".to_owned(), "a"),
        ("for i in $(seq 200); do echo a | cat /dev/stdin /proc/self/fd/0 | tee /dev/stdout; done 2>&1 | uniq -c".to_owned(), "400 a"),
        ("cd $TMPDIR; exec 3> a; rm a; echo b >&3; cat /proc/$$/fd/3".to_owned(), "b"),
        ("cd $TMPDIR; umask 027; mkdir d; touch d/f; stat -c %a d d/f".to_owned(), "750\n640"),
        ("sleep 600 & kill $!; wait $!; echo $?".to_owned(), "143"),
        ("cd $TMPDIR; mkfifo f; timeout 0.2 cat f; sleep 1; echo a > f & sleep 0.2; cat f".to_owned(), "a"),
        ("echo a > head; nice cat head".to_owned(), "a"),
        ("head -1 /proc/thread-self/comm".to_owned(), "head"),
        ("echo a > $TMPDIR/f; mkdir $TMPDIR/d; cp $TMPDIR/f $TMPDIR/d; mv $TMPDIR/f $TMPDIR/d .; cat f d/f".to_owned(), "a\na"),
        (format!("python3 -c '{server}' '1, os.environ[\"TMPDIR\"] + \"/s\"'"), "hello"),
        (format!("python3 -c '{server}' '1, chr(0) + os.getcwd()'"), "hello"),
        (format!("python3 -c '{server}' '2, (\"localhost\", 0)'"), "hello"),
        (format!("python3 -c '{again}'"), "111 111"),
    ] {
        write_tool(&sandbox, &format!("sh({script:?})"));
        let run = call(&sandbox, &["--allow-net=localhost", WRITE_WORKSPACE]).success();
        assert_eq!((run.json(), &*run.stderr), (expected.into(), ""), "{script}");
    }
}
